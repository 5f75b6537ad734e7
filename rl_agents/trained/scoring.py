"""How good a model is: computed where the environment has a table, and else estimated from episodes."""

import contextlib
import functools
import math
from dataclasses import dataclass
from typing import Any

from stable_baselines3.common.evaluation import evaluate_policy

from rl_agents.grading import Grade, Grader
from rl_agents.grading.best_gain import AVERAGE
from rl_agents.grading.grader import gamma_of
from rl_agents.intervals import mean_and_margin
from rl_agents.naming.environments import EnvMaker, time_limit_of
from rl_agents.planning import ConvergenceError, MultichainError, UnboundedValueError
from rl_agents.trained.player import Player, plays_greedily
from rl_agents.writing import known
from rl_envs import NoTableError
from rl_envs.checks import whole_number

# So that playing ends where the environment has no time limit.
LONGEST_EPISODE = 10_000
# Far from the seeds that training uses.
EVALUATION_SEED = 2**31
_GAMES_AT_ONCE = 20
# The exact return takes a sweep for each step of the time limit.
_MOST_STATE_STEPS = 2 * 10**9
BY_GAIN = "Its value and regret are rewards per step, not returns."


@dataclass(frozen=True)
class Score:
    """`exact` figures are proven from the table. If there is one and they are not, `note` says why.
    It also says when they are rewards per step, unless that was asked for.

    `episode_return` is undiscounted, and has a 95% `margin` if it is the mean of some episodes.
    """

    exact: bool
    episode_return: float | None
    margin: float | None = None
    value: float | None = None
    optimal_value: float | None = None
    regret: float | None = None
    value_error: float | None = None
    wrong_states: int | None = None
    note: str | None = None


class Scorer:
    """Scores many models on one environment, which it solves once for each γ. `deterministic` is as for `grade`."""

    def __init__(self, env: EnvMaker, episodes: int, deterministic: bool | None = None) -> None:
        self.env, self.deterministic = env, deterministic
        self.episodes = whole_number("The number of episodes", episodes)
        self._graders: dict[float | str, Grader] = {}
        self._grader_on = functools.lru_cache(1)(Grader)
        self.why_sampled: str | None = None
        with contextlib.closing(env.make()) as single:
            self.time_limit = time_limit_of(single)
            try:
                Grader(single, gamma=0)
            except NoTableError as reason:
                self.why_sampled = None if env.changes else str(reason)

    def grader(self, gamma: float | str) -> Grader:
        if gamma not in self._graders:
            self._graders[gamma] = Grader(self.env.make(), gamma)
        return self._graders[gamma]

    def grade(self, model: Any, gamma: float | str | None = None) -> Grade:
        gamma = gamma_of(model, gamma)
        if self.env.makes_equal_copies or (trained_on := model.get_env()) is None:
            grader = self.grader(gamma)
        else:  # a new copy may be another problem, such as another random map
            grader = self._grader_on(trained_on.unwrapped.envs[0], gamma)
        return grader.grade(model, deterministic=self.deterministic)

    def regret(self, model: Any) -> float:
        """NaN unless it is proven."""
        with contextlib.suppress(ConvergenceError):
            if not (grade := self.grade(model)).doubt:
                return grade.regret
        return math.nan

    def score(self, model: Any, gamma: float | str | None = None, seed: int = 0) -> Score:
        """At `gamma` or the model's own. What the table cannot prove is estimated, from the episodes of `seed`."""
        if self.why_sampled:
            return self.sample(model, seed)
        try:
            grade = self.grade(model, gamma)
            is_affordable = grade.solution.mdp.n_states * (grade.time_limit or 0) <= _MOST_STATE_STEPS
            episode_return = grade.episode_return if is_affordable else None
            n_wrong = None if grade.states_look_alike else len(grade.wrong_states)
        except (ConvergenceError, MultichainError, UnboundedValueError) as reason:
            return self.sample(model, seed, f"There is no exact grade. {reason}")
        except NoTableError as reason:
            if not self.env.changes:
                raise
            return Score(False, None, note=f"There is no final score. {reason}")
        if grade.doubt:
            note = f"The regret is at most {grade.regret:.3g}. {grade.doubt}"
            return Score(False, episode_return, value=grade.value, note=note)
        return Score(
            exact=True,
            episode_return=episode_return,
            value=grade.value,
            optimal_value=grade.optimal_value,
            regret=grade.regret,
            value_error=grade.value_error if grade.gamma == gamma_of(model) else None,
            wrong_states=n_wrong,
            note=BY_GAIN if gamma is None and grade.gamma == AVERAGE else None,
        )

    def sample(self, model: Any, seed: int, note: str | None = None) -> Score:
        if self.env.changes:  # a new copy is not the problem that the model was left with
            return Score(False, None, note=note)
        n_envs = min(self.episodes, _GAMES_AT_ONCE) if self.env.is_native else 1
        with contextlib.closing(self.env.make_vector(n_envs, LONGEST_EPISODE)) as env:
            env.seed((EVALUATION_SEED + seed) * n_envs)  # each takes a seed of its own, from this one up
            player, is_greedy = Player(model, env), plays_greedily(model, env, self.deterministic)
            returns, _ = evaluate_policy(player, env, self.episodes, is_greedy, return_episode_rewards=True)
        mean, margin = mean_and_margin(returns)
        return Score(False, known(mean), known(margin), note=note)
