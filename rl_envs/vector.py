"""Many copies of one MDP, stepped together by NumPy."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from rl_envs.checks import booleans, of_type, one_of, whole_number
from rl_envs.env import MDPEnv
from rl_envs.inspection import inspect_env
from rl_envs.mdp import MDP
from rl_envs.options import names_a_start

_MOST_COPIES = 10_000_000
_NEVER = 2**62
_MOST_SCANS = 3
_DISABLED, _SAME_STEP = AutoresetMode.DISABLED, AutoresetMode.SAME_STEP

Indices = NDArray[np.int64]
Info = dict[str, Any]


class MDPVectorEnv(VectorEnv):
    """`num_envs` copies of `model`, an MDP or an MDPEnv, which share its table and one generator.

    An episode that ends restarts on the next step, or within the same one, or not at all, as
    `autoreset_mode` says. `reset` takes the options `state` (one, or one for each copy) and `reset_mask`.
    """

    def __init__(
        self,
        model: MDP | gym.Env,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        of_type("model", model, MDP | gym.Env, "an MDP or an environment")
        if not isinstance(autoreset_mode, AutoresetMode):
            one_of("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        view = inspect_env(MDPEnv(model) if isinstance(model, MDP) else model)
        self.mdp, self.time_limit, self._single = view.mdp, view.time_limit, view.base
        if not isinstance(self._single, MDPEnv):
            self._single = MDPEnv(self.mdp, self._single.render_mode)
        if self._single.render_mode == "human":
            raise ValueError("A vector environment renders 'ansi' or 'rgb_array', not 'human'.")
        self.num_envs = whole_number("num_envs", num_envs, 1, _MOST_COPIES)
        self.render_mode = self._single.render_mode
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = {
            **MDPEnv.metadata,
            "render_modes": ["ansi", "rgb_array"],
            "autoreset_mode": self._mode,
        }
        self.single_observation_space = self._single.observation_space
        self.single_action_space = self._single.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._picker = _RowPicker(self.mdp)
        self._states: Indices | None = None
        self._ended = np.empty(0, np.int64)
        # One clock for all, so that a step need not count for each copy. No deadline is before `_next_check`.
        self._clock = self._next_check = 0
        self._deadlines = np.zeros(self.num_envs, np.int64)

    @property
    def states(self) -> Indices:
        if self._states is None:
            raise gym.error.ResetNeeded("Call reset() first: the environments are in no state yet.")
        return self._states

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        if np.ndim(seed) == 0:
            super().reset(seed=seed)
        else:
            self.np_random = np.random.default_rng(seed)
        options = options or {}
        if "reset_mask" in options:
            chosen = booleans("reset_mask", options["reset_mask"], (self.num_envs,)).nonzero()[0]
            states = self.states.copy()
        else:
            chosen, states = np.arange(self.num_envs), np.empty(self.num_envs, np.int64)
        wanted = self._state_indices(options["state"]) if names_a_start(options) else None
        self._restart(states, chosen)
        if wanted is not None:
            states[chosen] = wanted[chosen]
        self._states, self._next_check = states, 0
        self._ended = np.setdiff1d(self._ended, chosen) if chosen.size < self.num_envs else chosen[:0]
        return self._observe(states), self._mask_info(states)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        mdp, ended = self.mdp, self._ended
        if ended.size and self._mode is _DISABLED:
            raise gym.error.ResetNeeded(f"Environment {ended[0]} has ended; reset it with a reset_mask.")
        rows = self._rows(actions)
        outcomes = self._picker.pick(rows, self.np_random)
        self._states = states = mdp.next_state.take(outcomes).astype(np.int64)
        rewards, terminated = mdp.reward.take(outcomes), mdp.terminated.take(outcomes)
        self._clock += 1
        if ended.size:
            self._restart(states, ended)
            rewards[ended], terminated[ended] = 0.0, False
        if self._clock < self._next_check:
            truncated, done = np.zeros(self.num_envs, bool), terminated
        else:
            truncated = self._deadlines <= self._clock
            done, self._next_check = terminated | truncated, int(self._deadlines.min())

        info = self._step_info(states, rows, ended) if mdp.has_illegal_actions else {}
        if self._mode is not _SAME_STEP:
            self._ended = done.nonzero()[0]
        elif (finished := done.nonzero()[0]).size:
            info = self._restart_now(states, finished, done, info)
        return self._observe(states), rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal for each copy, `[num_envs, A]`."""
        return self.mdp.legal.take(self.states, axis=0)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.render_mode == "ansi":
            return tuple(self._single.draw_text(state) for state in self.states.tolist())
        return tuple(np.array(self._single.draw_image(state)) for state in self.states.tolist())

    def _rows(self, actions: Any) -> Indices:
        given = np.asarray(actions)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise ValueError(
                f"step needs {self.num_envs} integer actions, not {given.dtype}{list(given.shape)}."
            )
        try:
            return np.ravel_multi_index((self.states, given), self.mdp.legal.shape)  # checks the bounds too
        except ValueError:
            for action in given:
                self.mdp.action_index(action)
            raise

    def _state_indices(self, wanted: Any) -> Indices:
        if not isinstance(wanted, list | range) and (isinstance(wanted, tuple) or np.ndim(wanted) == 0):
            return np.full(self.num_envs, self.mdp.state_index(wanted))
        if len(wanted) != self.num_envs:
            raise ValueError(f"state needs an item for each of {self.num_envs} copies, not {len(wanted)}.")
        return np.array([self.mdp.state_index(state) for state in wanted])

    def _restart(self, states: Indices, which: Indices) -> None:
        starts = self.mdp.start_states
        if starts.size > 1:
            u = self.np_random.random(which.size)
            states[which] = starts.take(self.mdp.start_cumulative[:-1].searchsorted(u, side="right"))
        else:
            states[which] = starts.item()
        self._deadlines[which] = self._clock + min(self.time_limit or _NEVER, _NEVER)

    def _restart_now(self, states: Indices, finished: Indices, done: Any, info: Info) -> Info:
        """Restart the `finished` copies, and move what they last saw into the info, as Gymnasium does."""
        final = np.full(self.num_envs, None)
        final[finished] = self._observe(states[finished])
        last_info = {key: done.copy() if key.startswith("_") else value for key, value in info.items()}
        self._restart(states, finished)
        if self.mdp.has_illegal_actions:
            info = info | self._mask_info(states) | {"_illegal_action": ~done}
        return info | {
            "final_obs": final,
            "_final_obs": done.copy(),
            "final_info": last_info,
            "_final_info": done.copy(),
        }

    def _observe(self, states: Indices) -> Indices:
        return states.copy() if self.mdp.shows_states else self.mdp.observation.take(states).astype(np.int64)

    def _step_info(self, states: Indices, rows: Indices, restarted: Indices) -> Info:
        info = self._mask_info(states)
        stepped = info["_action_mask"].copy()
        stepped[restarted] = False
        info["illegal_action"], info["_illegal_action"] = stepped > self.mdp.legal.take(rows), stepped
        return info

    def _mask_info(self, states: Indices) -> Info:
        if not self.mdp.has_illegal_actions:
            return {}
        masks = self.mdp.legal.take(states, axis=0).view(np.int8)
        return {"action_mask": masks, "_action_mask": np.ones(self.num_envs, bool)}


class _RowPicker:
    """Draws an outcome in each of many rows at once, by the rule of `sampling.pick`, in few calls of NumPy."""

    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp
        # The answer lies up to `reach` beyond a row's first outcome. Each stride halves that; scans do the rest.
        reach, self._strides = int(np.diff(mdp.offsets).max()) - 1, []
        while reach > _MOST_SCANS:
            reach = (reach + 1) // 2
            self._strides.append(np.array(reach))
        self._scans = reach
        # Rounding may leave a row's sum just short of 1. Below the least sum, no search runs past its row.
        self._top = min(1.0, mdp.cumulative[mdp.offsets[1:] - 1].min()) if self._scans else 1.0

    def pick(self, rows: Indices, rng: np.random.Generator) -> Indices:
        if not self._scans:
            return rows
        offsets, cumulative = self._mdp.offsets, self._mdp.cumulative
        outcomes, u = offsets.take(rows), rng.random(rows.size)
        if self._top < 1:
            u *= self._top
        if self._strides:
            last = offsets[1:].take(rows) - 1
            for stride in self._strides:
                probe = np.minimum(outcomes + stride, last)
                np.putmask(outcomes, cumulative.take(probe) <= u, probe)
        for _ in range(self._scans):
            outcomes += cumulative.take(outcomes) <= u
        return outcomes
