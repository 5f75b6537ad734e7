"""Exact grades during training."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.checks import number, whole_number
from rl_agents.grading.grader import Grade, Grader, gamma_of

# The return under a time limit can take one sweep of all states for each step of the limit.
_QUICK_STATE_STEPS = 10**8


class GradeCallback(BaseCallback):
    """Grades the model every `eval_freq` vector steps and logs the result under `grade/`.

    :param env: where to grade; by default the training environment, which is left undisturbed
    :param stop_at_regret: training stops once the regret is at most this
    :param episode_return: whether to log that too; by default, unless the table and the time limit are both huge
    """

    def __init__(
        self,
        env: Any = None,
        eval_freq: int = 10_000,
        *,
        gamma: float | None = None,
        deterministic: bool = True,
        stop_at_regret: float | None = None,
        episode_return: bool | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(verbose)
        self.env, self.gamma, self.deterministic = env, gamma, deterministic
        self.eval_freq = whole_number("eval_freq", eval_freq)
        self.stop_at_regret = None if stop_at_regret is None else number("stop_at_regret", stop_at_regret, 0)
        self.episode_return = episode_return
        self.last: Grade | None = None
        self.timesteps: list[int] = []
        self.values: list[float] = []
        self.regrets: list[float] = []

    def _init_callback(self) -> None:
        self._grader = Grader(
            self.training_env if self.env is None else self.env, gamma_of(self.model, self.gamma)
        )

    def _figures(self, grade: Grade) -> list[str]:
        is_quick = (grade.time_limit or 1) * grade.solution.mdp.n_states <= _QUICK_STATE_STEPS
        with_return = is_quick if self.episode_return is None else self.episode_return
        return ["value", "optimal_value", "regret", "value_error", *["episode_return"] * with_return]

    def steps_until_due(self) -> int:
        return self.eval_freq - self.n_calls % self.eval_freq

    def _on_step(self) -> bool:
        if self.n_calls % self.eval_freq:
            return True
        self.last = grade = self._grader.grade(self.model, deterministic=self.deterministic)
        self.timesteps.append(self.num_timesteps)
        self.values.append(grade.value)
        self.regrets.append(grade.regret)
        for name in self._figures(grade):
            if getattr(grade, name) is not None:
                self.logger.record(f"grade/{name}", getattr(grade, name))
        self.logger.record("grade/wrong_states", len(grade.wrong_states))
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)
        if self.verbose:
            print(f"After {self.num_timesteps:,} steps: value {grade.value:.6g}, regret {grade.regret:.6g}")
        return self.stop_at_regret is None or grade.regret > self.stop_at_regret
