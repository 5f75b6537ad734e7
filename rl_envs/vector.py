"""Many copies of one MDP, stepped together by NumPy."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from rl_envs.env import MDPEnv
from rl_envs.inspection import inspect_env
from rl_envs.mdp import MDP
from rl_envs.options import whole_number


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
        view = inspect_env(MDPEnv(model) if isinstance(model, MDP) else model)
        self.mdp, self.time_limit, self._single = view.mdp, view.time_limit, view.base
        if not isinstance(self._single, MDPEnv):
            self._single = MDPEnv(self.mdp, self._single.render_mode)
        if self._single.render_mode == "human":
            raise ValueError("A vector environment renders 'ansi' or 'rgb_array', not 'human'.")
        self.num_envs = whole_number("num_envs", num_envs, 1, 100_000_000)
        self.render_mode = self._single.render_mode
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = {
            **MDPEnv.metadata,
            "render_modes": ["ansi", "rgb_array"],
            "autoreset_mode": self._mode,
        }
        self.single_observation_space = self._single.observation_space
        self.single_action_space = self._single.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._halvings = int(np.diff(self.mdp.offsets).max() - 1).bit_length()
        self._states: NDArray[np.int64] | None = None
        self._elapsed = np.zeros(num_envs, np.int64)
        self._ended = np.empty(0, np.int64)

    @property
    def states(self) -> NDArray[np.int64]:
        if self._states is None:
            raise gym.error.ResetNeeded("Call reset() first: the environments are in no state yet.")
        return self._states

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if np.ndim(seed) == 0:
            super().reset(seed=seed)
        else:
            self.np_random = np.random.default_rng(seed)
        options = options or {}
        chosen = np.arange(self.num_envs)
        states = self._draw_starts(self.num_envs)
        if "state" in options:
            wanted = options["state"]
            one = isinstance(wanted, tuple) or np.ndim(wanted) == 0
            states[:] = [self.mdp.state_index(state) for state in ([wanted] if one else wanted)]
        if "reset_mask" in options:
            chosen = chosen[np.asarray(options["reset_mask"], dtype=bool)]
            states = np.where(options["reset_mask"], states, self.states)
        self._states = states
        self._elapsed[chosen] = 0
        self._ended = np.setdiff1d(self._ended, chosen)
        return self._observe(states), self._mask_info(states)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        mdp, ended = self.mdp, self._ended
        if ended.size and self._mode is AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded(f"Environment {ended[0]} has ended; reset it with a reset_mask.")
        rows = self.states * mdp.n_actions + self._checked(actions)
        outcomes = self._sample(rows)
        states = mdp.next_state.take(outcomes).astype(np.int64)
        rewards, terminated = mdp.reward.take(outcomes), mdp.terminated.take(outcomes)
        self._elapsed += 1
        if ended.size:
            self._restart(states, ended)
            rewards[ended], terminated[ended] = 0, False
        truncated = self._elapsed >= (self.time_limit or np.inf)
        done = terminated | truncated

        info = self._mask_info(states)
        if mdp.has_illegal_actions:
            stepped = self._elapsed > 0
            info |= {"illegal_action": stepped & ~mdp.legal.take(rows), "_illegal_action": stepped}
        if self._mode is not AutoresetMode.SAME_STEP:
            self._ended = done.nonzero()[0]
        elif done.any():
            final = np.full(self.num_envs, None)
            final[done] = self._observe(states[done])
            last_info = {key: done.copy() if key.startswith("_") else value for key, value in info.items()}
            self._restart(states, done.nonzero()[0])
            info |= self._mask_info(states)
            if mdp.has_illegal_actions:
                info["_illegal_action"] = ~done
            info |= {
                "final_obs": final,
                "_final_obs": done,
                "final_info": last_info,
                "_final_info": done.copy(),
            }
        self._states = states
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

    def _checked(self, actions: Any) -> NDArray[np.int64]:
        given = np.asarray(actions)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise ValueError(
                f"step needs {self.num_envs} integer actions, not {given.dtype}{list(given.shape)}."
            )
        actions = given.astype(np.int64, copy=False)
        # Seen as unsigned, a negative number is huge, so one pass checks both ends.
        if actions.view(np.uint64).max() >= self.mdp.n_actions:
            for action in actions:
                self.mdp.action_index(action)
        return actions

    def _sample(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """What `sampling.pick` would choose in each row, by a binary search of all rows at once."""
        if not self._halvings:
            return rows
        first, last = self.mdp.offsets.take(rows), self.mdp.offsets[1:].take(rows) - 1
        u = self.np_random.random(self.num_envs)
        for power in reversed(range(self._halvings)):
            probe = np.minimum(first + ((1 << power) - 1), last)
            first += (self.mdp.cumulative.take(probe) <= u) * (1 << power)
        return np.minimum(first, last)

    def _draw_starts(self, count: int) -> NDArray[np.int64]:
        drawn = self.mdp.start_cumulative[:-1].searchsorted(self.np_random.random(count), side="right")
        return self.mdp.start_states.take(drawn).astype(np.int64)

    def _restart(self, states: NDArray[np.int64], which: NDArray[np.int64]) -> None:
        states[which] = self._draw_starts(which.size)
        self._elapsed[which] = 0

    def _observe(self, states: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.mdp.observation.take(states).astype(np.int64)

    def _mask_info(self, states: NDArray[np.int64]) -> dict[str, Any]:
        if not self.mdp.has_illegal_actions:
            return {}
        masks = self.mdp.legal.take(states, axis=0).view(np.int8)
        return {"action_mask": masks, "_action_mask": np.ones(self.num_envs, bool)}
