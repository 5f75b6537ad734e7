"""Which actions are legal: asking the environment, and remembering for `predict`."""

import math
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.spaces import Axes
from rl_agents.stepping.world import View
from rl_envs import MDP, MDPEnv

MAX_REMEMBERED = 2**28

# What is known of an observation's mask.
_UNSEEN, _STEADY, _VARYING = range(3)


def has_masks(env: VecEnv) -> bool:
    """Whether the environments have the method `action_masks`."""
    if isinstance(env.unwrapped, DummyVecEnv):
        return any(map(_may_forbid_actions, env.unwrapped.envs))
    try:
        # Fetching a method from another process would pickle its whole environment.
        return env.has_attr("action_masks") and (
            isinstance(env.unwrapped, SubprocVecEnv) or callable(env.get_attr("action_masks")[0])
        )
    except NotImplementedError:
        return False


def _may_forbid_actions(env: gym.Env) -> bool:
    method: Any = env.has_wrapper_attr("action_masks") and env.get_wrapper_attr("action_masks")
    return callable(method) and (
        getattr(method, "__func__", None) is not MDPEnv.action_masks
        or method.__self__.mdp.has_illegal_actions
    )


class LegalActions:
    """The mask last seen with each observation, so that `evaluate_policy` needs to pass none."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.table: np.ndarray | None = None
        self.may_forbid = False
        self._has_forbidden = False
        self._sightings = np.zeros(0, np.uint8)
        self._shape = interface.observations.n if interface.observations else 0, interface.n_actions
        self._axes = Axes.if_any(interface.actions.space)

    # Remembering

    def _start_table(self) -> None:
        self.may_forbid = self._has_forbidden = True
        if self.table is None and 0 < math.prod(self._shape) <= MAX_REMEMBERED:
            self.table = np.ones(self._shape, bool)
            self._sightings = np.full(len(self.table), _UNSEEN, np.uint8)

    def read_mdp(self, mdp: MDP) -> None:
        self.table, self.may_forbid = None, False
        if mdp.has_illegal_actions:
            self._start_table()
        if self.table is not None:
            observations, legal = mdp.observation[~mdp.terminal], mdp.legal[~mdp.terminal]
            self.table[observations], self._sightings[:] = legal, _STEADY
            self._sightings[observations[(self.table[observations] != legal).any(axis=1)]] = _VARYING

    def write(self, view: View, row: int, mask: Any) -> None:
        """Put the environment's `mask` into `view`, and remember it."""
        mask = np.asarray(mask, bool)
        if mask.all():
            view.legal[row], self.may_forbid = True, self._has_forbidden
        else:
            view.legal[row] = self.checked(mask, 1)[0]
            self._start_table()
        if self.table is not None:
            number, legal = view.number[row], view.legal[row]
            if self._sightings[number] == _UNSEEN:
                self._sightings[number] = _STEADY
            elif self.table[number].tobytes() != legal.tobytes():
                self._sightings[number] = _VARYING
            self.table[number] = legal

    def write_final(self, view: View, row: int, mask: Any) -> None:
        """Like `write`, at an episode's end, where the mask may be unknown or allow nothing."""
        if mask is not None and np.any(mask) and self._allow_an_action(self._rows(mask, 1)):
            self.write(view, row, mask)
        else:
            view.legal[row] = True if self.table is None else self.table[view.number[row]]

    def known_legal(self) -> np.ndarray | bool:
        """By observation and action. Where masks may forbid, nothing is known of an observation until it comes."""
        if self.table is None:
            return not self.may_forbid
        return self.table & (self._sightings != _UNSEEN)[:, None]

    def saved(self) -> dict[str, Any]:
        sightings = None if self.table is None else self._sightings
        return {"legal": self.table, "legal_sightings": sightings, "may_forbid": self.may_forbid}

    def restore(self, saved: dict[str, Any]) -> None:
        if saved.get("may_forbid"):
            self.may_forbid = self._has_forbidden = True
        if (table := saved["legal"]) is None or self.table is not None:
            return
        self._start_table()
        if self.table is None or table.shape != self._shape:
            raise ValueError(f"the table of legal actions has the shape {table.shape}")
        self.table[:], self._sightings[:] = table, saved.get("legal_sightings", _STEADY)
        actions = self.interface.actions
        if not _allow_an_action(self.table, actions if isinstance(actions, Axes) else None):
            raise ValueError("the table of legal actions allows no action at all")

    # Predicting

    def view_of(self, observation: Any, action_masks: Any = None) -> tuple[View, bool]:
        """The encoded observations and their legal actions, and whether they came as a batch."""
        x, numbers, batched = self.interface.read(observation)
        if action_masks is not None:
            legal = self.checked(action_masks, len(x))
        else:
            legal = np.empty((len(x), 0), bool) if self.table is None else self.table[numbers]
        return View(x, numbers, legal), batched

    def warn_if_unknown(self, view: View) -> None:
        """For observations that came without masks."""
        if not self.may_forbid or not self._shape[1]:
            return
        if self.table is None or (self._sightings[view.number] != _STEADY).any():
            warnings.warn(
                "The environment masks actions, but predict got no action_masks and cannot tell them from this "
                "observation, so it may pick illegal actions. Pass them, as rl_agents.evaluate does, and "
                "sb3_contrib's MaskableEvalCallback and evaluate_policy. SB3's own do not.",
                stacklevel=3,
            )

    # Layouts

    def checked(self, masks: Any, rows: int) -> np.ndarray:
        """A user's masks for `rows` observations, or one for all, with a column for each thing that we choose."""
        masks = self._rows(masks, rows)
        if not self._allow_an_action(masks):
            by_axis = f" on some axis. {self._layouts()}" if self._is_by_axis(masks) else ""
            raise ValueError(f"An action mask allows no action at all{by_axis}")
        if self._axes and self._is_by_axis(masks) and not isinstance(self.interface.actions, Axes):
            masks = self._axes.combined(masks)
        return masks if len(masks) == rows else masks.repeat(rows, axis=0)

    def _rows(self, given: Any, rows: int) -> np.ndarray:
        masks, sizes = np.array(given, bool, ndmin=2), self._axes.sizes if self._axes else []
        # A row for each axis, unless that is also the shape of a table of all combinations.
        if len(set(sizes)) == 1 and masks.shape[-2:] == (len(sizes), sizes[0]) != tuple(sizes):
            masks = masks.reshape(-1, sum(sizes))
        if masks.shape[:-1] not in ((rows,), (1,)) or not (
            self._is_by_axis(masks) or masks.shape[1] == self._shape[1]
        ):
            raise ValueError(
                f"{rows} observation(s) came with masks of shape {masks.shape}. {self._layouts()}"
            )
        return masks

    def _is_by_axis(self, masks: np.ndarray) -> bool:
        return self._axes is not None and masks.shape[1] == self._axes.bounds[-1]

    def _allow_an_action(self, masks: np.ndarray) -> bool:
        return _allow_an_action(masks, self._axes if self._is_by_axis(masks) else None)

    def _layouts(self) -> str:
        if self._axes is None or len(self._axes.sizes) == 1:
            return f"An action mask needs one entry for each of the {self._shape[1]} actions"
        n_values, n_combinations = sum(self._axes.sizes), math.prod(self._axes.sizes)
        by_axis = (
            f"A mask for {self._axes.space} is a row of {n_values} entries, one for each value of each axis, "
            "as in MaskablePPO. One entry for each combination"
        )
        if n_values == n_combinations:
            return f"{by_axis} would look the same, so it needs the action space Discrete({n_values})"
        if isinstance(self.interface.actions, Axes):
            return f"{by_axis} needs joint_actions=True"
        return f"{by_axis} ({n_combinations}) also does"


def _allow_an_action(masks: np.ndarray, axes: Axes | None) -> bool:
    return bool(np.logical_or.reduceat(masks, axes.bounds[:-1] if axes else [0], axis=1).all())
