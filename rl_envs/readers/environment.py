"""The table that an environment publishes, and the trial of a class that is not known to follow it."""

import copy
import math
import random
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from rl_envs.checks import flag
from rl_envs.layers import NoTableError
from rl_envs.readers.assembly import Arrays
from rl_envs.readers.toy_text import copy_table, read_table

_TRIAL_STEPS, _TRIAL_EPISODE_LENGTH = 5_000, 200
# Not 0, so that code which only asks whether an outcome is possible still gives it.
_ALMOST_NEVER = 1e-30
_ADVICE = "MDP.from_table(env.unwrapped.P, initial=...) reads the table with no questions asked."
_TRUST = "If it draws by other means but with the same chances, say so with env.unwrapped.trust_table = True"


def read_env(env: Any, is_known: bool) -> Arrays:
    if getattr(env, "fickle_passenger", False):
        raise NoTableError("With fickle_passenger=True, Taxi changes destination in ways P does not list.")
    arrays = read_table(env.P)
    spaces = gym.spaces.Discrete(arrays["n_states"]), gym.spaces.Discrete(arrays["n_actions"])
    if (getattr(env, "observation_space", None), getattr(env, "action_space", None)) != spaces:
        raise NoTableError(
            f"The spaces of {type(env).__name__} are not {spaces}, as P would have them. {_ADVICE}"
        )
    if is_known:
        return arrays | {"initial": env.initial_state_distrib}
    try:
        return arrays | {"initial": _Trial(env).run(arrays)}
    except NoTableError:
        raise
    except Exception as error:
        raise NoTableError(
            f"A copy of {type(env).__name__} could not be played ({error!r}). Unlike in gym's old API, reset must "
            f"take a seed and return (observation, info), and step must return five values. {_ADVICE}"
        ) from error


def own_time_limit(env: Any) -> int | None:
    """The step at which a class that has passed its trial truncates an episode, if it is seen to."""
    return _Trial(env).time_limit()


class _Trial:
    """Plays a copy of an environment, to see that it draws from its own tables.

    No count of outcomes could confirm a probability. So before most draws one outcome is made certain in the
    copy's table, and the copy must then give that one. The other draws show up a class that favours the
    likeliest outcome. With `trust_table`, any possible outcome will do.
    """

    def __init__(self, env: Any) -> None:
        self._env, self._rng = env, random.Random(0)
        self._is_trusted = flag("trust_table", getattr(env, "trust_table", False))
        self._table = _writable(copy_table(env.P))
        # How much oftener than P says the free draws gave their likeliest outcome, and the variance of that.
        self._excess = self._variance = 0.0
        self._player = copy.deepcopy(env, {id(env.P): self._table})
        vars(self._player).update(P=self._table, render_mode=None)
        first, _ = self._player.reset(seed=0)
        self._initial = np.asarray(getattr(env, "initial_state_distrib", np.arange(len(env.P)) == first))
        self._starts = np.flatnonzero(self._initial).tolist()

    def run(self, arrays: Arrays) -> Any:
        """The start distribution, if the copy passes."""
        A, state, done = arrays["n_actions"], 0, True
        for step in range(_TRIAL_STEPS):
            if done or step % _TRIAL_EPISODE_LENGTH == 0:
                state = self._reset()
            state, done = self._step(state, self._rng.randrange(A))
        # Random play may never get far. Toy-text keeps its state in `s`, so any row can be tried directly.
        if getattr(self._player, "s", None) == state:
            live = np.union1d(self._starts, arrays["next_state"][~arrays["terminated"]])
            for row in self._rng.sample(range(live.size * A), min(live.size * A, _TRIAL_STEPS)):
                self._reset()
                self._player.s = state = int(live[row // A])
                self._step(state, row % A)
        if abs(self._excess) > 7 * (1 + math.sqrt(self._variance)):
            self._refuse("step does not give P's outcomes as often as P says")
        return self._initial

    def time_limit(self) -> int | None:
        """The copy is made to stay where it starts, so that only time can be why it truncates."""
        state = self._reset()
        self._table[state][0] = [(1.0, state, 0.0, False)]
        for step in range(1, _TRIAL_STEPS + 1):
            before, (state, _, terminated, truncated, _) = state, self._player.step(0)
            if terminated or truncated:
                return step if truncated and state == before else None
        return None

    def _reset(self) -> int:
        starts = self._starts
        if not self._is_trusted:
            starts = [self._rng.choice(starts)]
            chances = np.where(self._initial, _ALMOST_NEVER, 0.0)
            chances[starts] = 1
            vars(self._player)["initial_state_distrib"] = chances
        if (start := self._player.reset()[0]) not in starts:
            self._refuse(
                f"reset does not draw its start from an initial_state_distrib. Give it one. {_TRUST}"
            )
        return start

    def _step(self, s: int, a: int) -> tuple[int, bool]:
        listed = self._env.P[s][a]
        possible = [i for i, outcome in enumerate(listed) if outcome[0] > 0]
        is_tried = not self._is_trusted and len(possible) > 1
        is_forced = is_tried and self._rng.random() < 0.75
        if is_forced:
            possible = [self._rng.choice(possible)]
            self._table[s][a] = [
                (1.0 if i in possible else min(p, _ALMOST_NEVER), *rest)
                for i, (p, *rest) in enumerate(listed)
            ]
        elif is_tried:
            self._table[s][a] = copy_table(listed)
        next_state, reward, terminated, truncated, _ = self._player.step(a)
        seen = int(next_state), float(reward), bool(terminated)
        if seen not in [tuple(listed[i][1:]) for i in possible]:
            gave = f"state {s}, action {a} gave (next_state, reward, terminated) = {seen}"
            if seen in [tuple(outcome[1:]) for outcome in listed]:
                self._refuse(f"step does not draw from P: {gave} when P ruled that out. {_TRUST}")
            self._refuse(f"step does what P does not list: {gave}")
        if is_tried and not is_forced:
            _, *likeliest = max(listed, key=lambda outcome: outcome[0])
            chance = sum(p for p, *rest in listed if rest == likeliest)
            self._excess += (list(seen) == likeliest) - chance
            self._variance += abs(chance * (1 - chance))
        return seen[0], terminated or truncated

    def _refuse(self, fault: str) -> NoReturn:
        raise NoTableError(f"P may not be the model of {type(self._env).__name__}, whose {fault}. {_ADVICE}")


def _writable(table: Any) -> Any:
    """With lists in place of any tuples of states or of actions."""
    table = list(table) if isinstance(table, tuple) else table
    for s in range(len(table)):
        table[s] = list(table[s]) if isinstance(table[s], tuple) else table[s]
    return table
