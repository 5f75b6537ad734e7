"""Which actions are legal: asking the environment, and remembering for `predict`."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.world import View
from rl_envs import MDP, MDPEnv

MAX_REMEMBERED = 2**28


def has_masks(env: VecEnv) -> bool:
    if isinstance(env.unwrapped, DummyVecEnv):
        return any(map(_may_forbid_actions, env.unwrapped.envs))
    return env.has_attr("action_masks")


def _may_forbid_actions(env: gym.Env) -> bool:
    if not env.has_wrapper_attr("action_masks"):
        return False
    method = env.get_wrapper_attr("action_masks")
    return (
        getattr(method, "__func__", None) is not MDPEnv.action_masks
        or method.__self__.mdp.has_illegal_actions
    )


class LegalActions:
    """The mask last seen with each observation, so that `evaluate_policy` needs to pass none."""

    def __init__(self, interface: Interface) -> None:
        self._n_actions = interface.n_actions
        self._n_observations = interface.observations.n if interface.observations else 0
        self.table: np.ndarray | None = None

    def _writable_table(self) -> np.ndarray | None:
        if self.table is None and 0 < self._n_observations * self._n_actions <= MAX_REMEMBERED:
            self.table = np.ones((self._n_observations, self._n_actions), bool)
        return self.table

    def read_mdp(self, mdp: MDP) -> None:
        self.table = None
        if mdp.has_illegal_actions and (table := self._writable_table()) is not None:
            table[mdp.observation[~mdp.terminal]] = mdp.legal[~mdp.terminal]

    def restore(self, table: np.ndarray) -> None:
        if table.shape != (self._n_observations, self._n_actions):
            raise ValueError(f"the table of legal actions has the shape {table.shape}")
        self.table = self.checked(table, len(table))

    def write(self, view: View, row: int, mask: Any) -> None:
        """Put the environment's `mask` into `view`, and remember it."""
        mask = np.asarray(mask, bool)
        if mask.all():
            view.legal[row] = True
        else:
            view.legal[row] = self.checked(mask, 1)[0]
            self._writable_table()
        if self.table is not None:
            self.table[view.number[row]] = view.legal[row]

    def write_final(self, view: View, row: int, mask: Any) -> None:
        """Like `write`, at an episode's end, where the mask may be unknown or allow nothing."""
        if mask is not None and np.any(mask):
            self.write(view, row, mask)
        else:
            view.legal[row] = True if self.table is None else self.table[view.number[row]]

    def checked(self, masks: Any, rows: int) -> np.ndarray:
        masks = np.array(masks, bool, ndmin=2)
        if masks.shape not in ((rows, self._n_actions), (1, self._n_actions)):
            raise ValueError(
                f"An action mask needs one entry for each of the {self._n_actions} actions, "
                f"but {rows} observation(s) came with masks of shape {masks.shape}"
            )
        if not masks.any(axis=1).all():
            raise ValueError("An action mask allows no action at all")
        return masks if len(masks) == rows else masks.repeat(rows, axis=0)
