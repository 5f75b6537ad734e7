"""Exact grades during training."""

import math
import warnings
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.grading.grader import Grade, Grader, gamma_of
from rl_agents.planning import ConvergenceError
from rl_envs.checks import number, whole_number

# The return under a time limit can take one sweep of all states for each step of the limit.
_QUICK_STATE_STEPS = 10**8


class GradeCallback(BaseCallback):
    """Grades the model every `eval_freq` vector steps and logs the result under `grade/`.

    A policy whose value cannot be proven is recorded as NaN, with a warning, and training goes on.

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
        deterministic: bool | None = None,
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
        self._setting = self._current_setting()
        self._grader = Grader(*self._setting)

    def _current_setting(self) -> tuple[Any, float]:
        return self.training_env if self.env is None else self.env, gamma_of(self.model, self.gamma)

    def _figures(self, grade: Grade) -> dict[str, Any]:
        is_quick = (grade.time_limit or 1) * grade.solution.mdp.n_states <= _QUICK_STATE_STEPS
        names = ["value", "optimal_value", "regret", "error_bound", "value_error"]
        figures = {name: getattr(grade, name) for name in names}
        if is_quick if self.episode_return is None else self.episode_return:
            try:
                figures["episode_return"] = grade.episode_return
            except ConvergenceError as error:
                figures["episode_return"] = math.nan
                warnings.warn(f"GradeCallback logs NaN for the return. {error}", stacklevel=1)
        if not grade.states_look_alike:
            figures["wrong_states"] = len(grade.wrong_states)
        return figures

    def steps_until_due(self) -> int:
        return self.eval_freq - self.n_calls % self.eval_freq

    def _on_step(self) -> bool:
        if self.n_calls % self.eval_freq:
            return True
        if self._current_setting() != self._setting:
            self._init_callback()
        try:
            self.last = self._grader.grade(self.model, deterministic=self.deterministic)
            figures = self._figures(self.last)
            if self.last.doubt:
                warnings.warn(
                    f"GradeCallback logs an upper bound for the regret. {self.last.doubt}", stacklevel=1
                )
        except ConvergenceError as error:
            self.last, figures = None, {"value": math.nan, "regret": math.nan}
            warnings.warn(f"GradeCallback logs NaN. {error}", stacklevel=1)
        value, regret = figures["value"], figures["regret"]
        self.timesteps.append(self.num_timesteps)
        self.values.append(value)
        self.regrets.append(regret)
        for name, figure in figures.items():
            if figure is not None:
                self.logger.record(f"grade/{name}", figure)
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)
        if self.verbose:
            print(f"After {self.num_timesteps:,} steps: value {value:.6g}, regret {regret:.6g}")
        return self.stop_at_regret is None or not 0 <= regret <= self.stop_at_regret
