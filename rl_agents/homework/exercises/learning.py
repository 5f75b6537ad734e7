"""The open task: learn a good policy by any method within a budget of steps. The policy is graded exactly."""

import random
from typing import Any

import gymnasium as gym
import numpy as np

from rl_agents.homework.answers import POLICY, Wanted
from rl_agents.homework.calling import Caller
from rl_agents.homework.exercises.bellman import tables_of
from rl_agents.homework.exercises.dense import best_values, under_policy
from rl_agents.homework.report import Failure, Report
from rl_agents.homework.student_env import Outcome, check_turn
from rl_agents.naming.environments import make_env, time_limit_of
from rl_envs import GridWorldEnv, MDPEnv, as_mdp
from rl_envs.checks import number, of_type, whole_number

_SIDE = 5
_MOVES = (0, 1), (1, 0), (0, -1), (-1, 0)
_LARGEST_TABLE = 4_000_000


def own_problem(name: str | int) -> GridWorldEnv:
    """A slippery 5x5 maze that is drawn from `name`. Its goal is six to eight moves from the start."""
    rng = random.Random(str(name))
    while True:
        symbols = "".join(rng.sample("S+--#####".ljust(_SIDE**2, "."), _SIDE**2))
        start, goal = (divmod(symbols.index(symbol), _SIDE) for symbol in "S+")
        free = {divmod(i, _SIDE) for i, symbol in enumerate(symbols) if symbol in ".+"}
        reached, moves = {start}, 0
        while goal not in reached and moves < 9:
            reached |= {(y + dy, x + dx) for y, x in reached for dy, dx in _MOVES} & free
            moves += 1
        if 6 <= moves <= 8:
            rows = [symbols[i : i + _SIDE] for i in range(0, len(symbols), _SIDE)]
            return GridWorldEnv(layout=rows, slip=0.1, step_reward=-0.04)


class LearningTask:
    def __init__(
        self,
        env: Any = None,
        steps: int = 10_000,
        gamma: float = 0.95,
        target: float = 0.9,
        env_options: Any = None,
    ) -> None:
        self._steps, self._gamma = whole_number("steps", steps), number("gamma", gamma, 0, 0.9999)
        self._target = number("target", target, 0.01, 1)
        options = (
            {} if env_options is None else of_type("env_options", env_options, dict, "a table of options")
        )
        if options and env is None:
            raise ValueError("env_options needs an env.")
        # Solved now, so that a problem that will not do is refused before anyone is marked.
        self._problem = None if env is None else _Problem(make_env(env, **options), self._gamma)

    def __call__(self, call: Caller, rng: random.Random) -> Report:
        problem = self._problem or _Problem(own_problem(rng.getrandbits(64)), self._gamma)
        world = _Budgeted(problem, self._steps, rng)
        arguments = {"env": world, "steps": self._steps, "gamma": self._gamma}
        table = call(arguments, Wanted(POLICY, (world.n_states, world.n_actions)))
        if not world.used:
            raise Failure("You returned a policy without taking a step, so it was not learned.")
        if np.isnan(table).any():
            raise Failure("Your table holds NaN.")
        actions = np.take(world.actions, table.argmax(axis=1))[world.labels]
        value = problem.value_of(np.eye(world.n_actions)[actions])
        share = round(max(0, (value - problem.blind) / (problem.best - problem.blind)), 8)
        summary = (
            f"After {world.used:,} steps your policy is worth {value:.4g}. Acting blindly is worth "
            f"{problem.blind:.4g} and the optimum {problem.best:.4g}, so you got {share:.1%} of the way."
        )
        if share >= self._target:
            return Report("", 1.0, [], [summary])
        return Report("", share / self._target, [f"{summary} Full marks need {self._target:.1%}."])


class _Problem:
    """With the optimal value, and the best value of acting blindly: at random, or always alike."""

    def __init__(self, env: gym.Env, gamma: float) -> None:
        self.mdp = mdp = as_mdp(env)
        self.time_limit, (S, A) = time_limit_of(env), mdp.legal.shape
        if mdp.has_illegal_actions:
            s, a = np.argwhere(~mdp.legal)[0].tolist()
            lack = f"{mdp.describe_state(s)} lacks {mdp.describe_action(a)}"
            raise ValueError(f"The learning task needs every action in every state, but {lack}.")
        if (mdp.observation != np.arange(S)).any():
            raise ValueError("The learning task needs states that are seen as they are.")
        if S * A * S > _LARGEST_TABLE:
            raise ValueError(
                f"The learning task takes problems of states² x actions up to {_LARGEST_TABLE:,}."
            )
        self._tables = tables_of({s: {a: mdp.outcomes(s, a) for a in range(A)} for s in range(S)}, gamma)
        self.best = float(mdp.initial @ best_values(*self._tables))
        self.blind = max(self.value_of(np.tile(row, (S, 1))) for row in [np.ones(A) / A, *np.eye(A)])
        if not self.best - self.blind > 1e-6 * abs(self._tables[1]).max():
            raise ValueError(
                "Here acting blindly is as good as learning. Choose another problem, or raise gamma."
            )

    def value_of(self, policy: np.ndarray) -> float:
        return float(self.mdp.initial @ best_values(*under_policy(*self._tables, policy)))


class _Budgeted:
    """A `World` whose states and actions are renumbered, so that knowing the problem's name is no help."""

    def __init__(self, problem: _Problem, steps: int, rng: random.Random) -> None:
        self._steps, self.used = steps, 0
        self.n_states, self.n_actions = problem.mdp.n_states, problem.mdp.n_actions
        self.labels, self.actions = (rng.sample(range(n), n) for n in (self.n_states, self.n_actions))
        self._env = MDPEnv(problem.mdp, max_episode_steps=problem.time_limit)
        self._env.reset(seed=rng.getrandbits(32))
        self._last: Outcome | None = None

    def reset(self) -> int:
        self._last = self.labels[self._env.reset()[0]], 0.0, False, False
        return self._last[0]

    def step(self, action: int) -> Outcome:
        if self.used == self._steps:
            raise Failure(f"You took more than the {self._steps:,} steps of the budget.")
        check_turn(self._last)
        self.used += 1
        s, reward, terminated, truncated, _ = self._env.step(self.actions[action])
        self._last = self.labels[s], reward, terminated, truncated or self.used == self._steps
        return self._last
