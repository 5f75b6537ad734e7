"""Any MDP as a Gymnasium environment."""

from __future__ import annotations

import sys
from dataclasses import replace
from operator import index
from typing import TYPE_CHECKING, Any, Never

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from rl_envs.checks import of_type, one_of, whole_number
from rl_envs.mdp import MDP
from rl_envs.options import Fixed, is_ours, names_a_start, options_of
from rl_envs.rendering import text
from rl_envs.sampling import pick
from rl_envs.time_limit import make_sets_the_limit
from rl_envs.toy_text_table import ToyTextTable

if TYPE_CHECKING:
    from PIL.Image import Image

    from rl_envs.rendering.window import Window


class MDPEnv(gym.Env[int, int]):
    """Samples an `MDP`, drawing one number from `np_random` for each `step` and each `reset`.

    Episodes are truncated after `max_episode_steps`: by default ten steps for each state and at
    least 100; -1 means never. `reset(options={"state": s})` starts at `s`, an index or a name.
    """

    metadata = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 4}  # noqa: RUF012
    _follows_table = True  # for `layers`
    _changes = ""  # how the problem changes while it is played, if it does; no table then stands in for it

    s = Fixed("s", "Call reset(options={'state': s}).")  # toy-text's name for the state

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in options_of(cls) if is_ours(cls) else ():
            if not hasattr(cls, name):
                setattr(cls, name, Fixed(name, f"Make a new environment with {name}=."))

    def __init__(
        self, mdp: MDP, render_mode: str | None = None, max_episode_steps: int | None = None, **unknown: Never
    ) -> None:
        for name in unknown:
            raise TypeError(
                f"{type(self).__name__} has no option {name!r}, only {', '.join(options_of(type(self)))}."
            )
        self._mdp: MDP = of_type("mdp", mdp, MDP, "an MDP, such as MDP.from_arrays(T, R)")
        if render_mode is not None:
            one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        limit = self.default_time_limit() if max_episode_steps is None else max_episode_steps
        is_endless = isinstance(limit, int | np.integer) and limit == -1
        self.time_limit = None if is_endless else whole_number("max_episode_steps", limit, 1, sys.maxsize)
        self._toy_text_table: ToyTextTable | None = None
        self.observation_space = gym.spaces.Discrete(mdp.n_observations)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(mdp.n_actions)  # type: ignore[assignment]
        self.state: int | None = None
        self.last_action: int | None = None
        self.elapsed_steps = 0
        self._masks = mdp.legal.view(np.int8)
        self._spec: EnvSpec | None = None
        self._views: tuple[Any, ...] | None = None
        self._window: Window | None = None

    @property
    def mdp(self) -> MDP:
        return self._mdp

    @property
    def T(self) -> NDArray[np.float64]:
        """`T[s, a, s']`, the transition probabilities."""
        return self.mdp.T

    @property
    def R(self) -> NDArray[np.float64]:
        """`R[s, a]`, the expected reward."""
        return self.mdp.R

    @property
    def R_next(self) -> NDArray[np.float64]:
        """`R_next[s, a, s']`, the expected reward given the next state."""
        return self.mdp.R_next

    @property
    def P(self) -> ToyTextTable:
        """`P[s][a] = [(probability, next_state, reward, terminated), ...]`, as in toy-text."""
        mdp = self.mdp
        if self._toy_text_table is None or self._toy_text_table.mdp is not mdp:
            self._toy_text_table = ToyTextTable(mdp)
        return self._toy_text_table

    @property
    def initial_state_distrib(self) -> NDArray[np.float64]:
        """The start distribution, under toy-text's name."""
        return self._mdp.initial

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if make_sets_the_limit():
            self.time_limit = None
        if spec is not None and spec.max_episode_steps is None:
            spec = replace(spec, max_episode_steps=self.time_limit)
        self._spec = spec

    def default_time_limit(self) -> int:
        """The limit where none is given. It is a safety net, so it is far above a sensible episode."""
        return max(100, 10 * self._mdp.n_states)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        mdp = self._mdp
        chosen = mdp.state_index(options["state"]) if options and names_a_start(options) else None
        if seed is not None:
            super().reset(seed=seed)
        u, n_starts = self.np_random.random(), mdp.start_states.size
        drawn = pick(mdp.start_cumulative.data, 0, n_starts, u) if n_starts > 1 else 0
        self.state = state = mdp.start_states.item(drawn) if chosen is None else chosen
        self.last_action = None
        self.elapsed_steps = 0
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self._masks[state].copy()} if mdp.has_illegal_actions else {}
        return mdp.observation.item(state), info

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, state = self._mdp, self.state
        if state is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        try:
            action = index(action)
        except TypeError:
            action = mdp.action_index(action)
        if not 0 <= action < mdp.n_actions:
            mdp.action_index(action)  # raises
        offsets, cumulative, next_state, reward, terminated, observation = self._views or self._make_views()
        row = state * mdp.n_actions + action
        outcome, stop, u = offsets[row], offsets[row + 1], (self._np_random or self.np_random).random()
        if stop - outcome > 1:
            outcome = pick(cumulative, outcome, stop, u)
        self.state = state = next_state[outcome]
        self.last_action = action
        self.elapsed_steps += 1
        truncated = self.time_limit is not None and self.elapsed_steps >= self.time_limit
        info: dict[str, Any] = {}
        if mdp.has_illegal_actions:
            info["action_mask"] = self._masks[state].copy()
            info["illegal_action"] = not mdp.legal.item(row)
        if self.render_mode == "human":
            self.render()
        return observation[state], reward[outcome], terminated[outcome], truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal in the current state."""
        return self._mdp.legal[self._current_state()].copy()

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing unless the environment is made with a render_mode.")
            return None
        if self.render_mode == "ansi":
            return self.draw_text(self._current_state())
        frame = np.array(self.draw_image(self._current_state()))
        if self.render_mode == "rgb_array":
            return frame
        if self._window is None:
            from rl_envs.rendering.window import Window

            self._window = Window(self.spec.id if self.spec else type(self).__name__)
        self._window.show(frame, self.metadata["render_fps"])
        return None

    def draw_text(self, state: int) -> str:
        """The `ansi` picture of `state`; override it to draw your own."""
        return f"{text.of_states(self._mdp, state)}\n{self._caption(state)}\n"

    def draw_image(self, state: int) -> Image:
        """The `rgb_array` and `human` picture of `state`; override it to draw your own."""
        from rl_envs.rendering import canvas, states

        return canvas.captioned(states.image(self._mdp, state), self._caption(state))

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_views": None, "_window": None, "_toy_text_table": None}

    def _why_unsettled(self) -> str:
        """Why `mdp` will not hold for the rest of this run, and so is not to be solved or graded on."""
        return ""

    def _replace_table(self, mdp: MDP) -> None:
        self._mdp, self._views = mdp, None

    def _caption(self, state: int) -> str:
        words = f"state: {text.name_of(state, self._mdp.state_names)}"
        if self.last_action is None:
            return words
        return f"{words}    last action: {text.name_of(self.last_action, self._mdp.action_names)}"

    def _current_state(self) -> int:
        if self.state is None:
            raise gym.error.ResetNeeded("Call reset() first: the environment is in no state yet.")
        return self.state

    def _make_views(self) -> tuple[Any, ...]:
        # A memoryview yields Python numbers several times faster than an array, and copies nothing.
        mdp = self._mdp
        arrays = (mdp.offsets, mdp.cumulative, mdp.next_state, mdp.reward, mdp.terminated, mdp.observation)
        self._views = tuple(array.data for array in arrays)
        return self._views
