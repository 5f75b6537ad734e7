"""Noticing that users' code has stepped, reset or placed the environments behind a loop's back."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs import toy_text
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rl_agents.stepping.monitor import monitors_of, running_length
from rl_envs import MDPEnv

_TOY_TEXT = toy_text.CliffWalkingEnv, toy_text.FrozenLakeEnv, toy_text.TaxiEnv


def members_of(env: VecEnv) -> list[gym.Env]:
    """The environments inside `env`, if they are in this process."""
    inner = env.unwrapped
    return inner.envs if isinstance(inner, DummyVecEnv) else []


class Position(NamedTuple):
    """Where one environment stands. Each part is None where we cannot see it."""

    total_steps: int | None
    episode_length: int | None
    state: Any


class Positions:
    def __init__(self, env: VecEnv) -> None:
        members = members_of(env)
        self.monitors = [monitors_of(member) for member in members]
        self._bases: list[Any] = [member.unwrapped for member in members]
        innermost = [monitors[-1] if monitors else None for monitors in self.monitors]
        self._sources: list[Any] = [
            *zip(innermost, self._bases, map(_name_of_state, self._bases), strict=True)
        ]

    def read(self) -> list[tuple[Any, ...]]:
        """The fields of a `Position` for each environment."""
        positions = []
        for monitor, base, name in self._sources:
            state = name and getattr(base, name, None)
            positions.append(
                (None, None, state)
                if monitor is None
                else (monitor.total_steps, running_length(monitor), state)
            )
        return positions

    def observations_after_move(self, observations: Any, env: int, old: Any, new: Any) -> Any:
        """`observations`, with the new state's in place of the old one's, if that is what they showed."""
        base = self._bases[env]
        if old in (None, new) or not isinstance(observations, np.ndarray) or observations.ndim != 1:
            return observations
        old, new = base.mdp.observation[[old, new]] if isinstance(base, MDPEnv) else (old, new)
        observations = observations.copy()
        observations[env] = new if observations[env] == old else observations[env]
        return observations

    def is_over(self, env: int, state: Any) -> bool:
        """Whether the episode has ended in `state`, as after one was played by hand."""
        table = self._bases[env].P
        if not isinstance(state, int | np.integer) or not 0 <= state < len(table):
            raise ValueError(f"The environment was put into the state {state!r}, which it does not have")
        return all(ends and to == state for outcomes in table[state].values() for _, to, _, ends in outcomes)


def _name_of_state(base: gym.Env) -> str | None:
    return "state" if isinstance(base, MDPEnv) else "s" if isinstance(base, _TOY_TEXT) else None
