"""Showing a model at play, in a window, in a notebook or as a GIF."""

import base64
import contextlib
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from rl_agents.files import replacing
from rl_agents.naming.environments import EnvLike
from rl_agents.planning import solve
from rl_agents.trained.loading import check_wrappers, env_for, learned_natively, load_model
from rl_agents.trained.player import Player, plays_greedily
from rl_agents.writing import claimed
from rl_envs.checks import number, whole_number
from rl_envs.inspection import inspect_env

# A GIF is put together in memory, at one byte for each pixel.
MAX_GIF_PIXELS = 2**30
# Viewers show shorter frames for a tenth of a second.
_SHORTEST_FRAME_MS = 20
_LAST_FRAME_MS = 1000
_USUAL_STEPS, _STEPS_OF_A_GAME = 1000, 10_000


def watch(
    model: Any = None,
    env: EnvLike | None = None,
    *,
    gif: str | os.PathLike[str] | None = None,
    episodes: int = 1,
    max_steps: int | None = None,
    fps: float | None = None,
    deterministic: bool | None = None,
    gamma: float | None = None,
    seed: int = 0,
    env_options: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Play in a window, inline in a notebook, or into the file `gif`, and return each episode's return and length.

    :param model: a model or its file. Without one, the policy that is optimal at `gamma`, or 0.99, plays.
    :param env: may be left out for a file that `train` wrote
    :param deterministic: by default the greedy policy plays, or a learned distribution where states look alike
    :param max_steps: where playing stops, over all episodes: 1,000, or 10,000 in an Atari game. The last one is
        then not "finished"
    """
    episodes = whole_number("episodes", episodes)
    if gif and Path(gif).suffix.lower() != ".gif":
        raise ValueError(f"The name of a GIF ends in .gif, and {gif} does not")
    if model is not None and gamma is not None:
        raise ValueError("gamma chooses the optimal policy, which plays only without a model")
    if model is None and deterministic is False:
        raise ValueError("Only a model has a stochastic policy")
    is_file = isinstance(model, str | os.PathLike)
    if env is None and not is_file:
        raise ValueError("Name an environment, or a model's file")
    maker = env_for(model, env, env_options).native_if(lambda: learned_natively(model))
    usual_steps = _STEPS_OF_A_GAME if maker.is_atari else _USUAL_STEPS
    max_steps = whole_number("max_steps", usual_steps if max_steps is None else max_steps)
    with claimed(gif, overwrite), contextlib.ExitStack() as stack:
        vector = stack.enter_context(contextlib.closing(maker.make_vector(render_mode="rgb_array")))
        game = maker.make() if maker.is_native else vector.unwrapped.envs[0]
        if "rgb_array" not in game.metadata.get("render_modes", ()):
            raise ValueError(f"{maker.name} draws no pictures")
        if is_file:
            path, model = model, load_model(model, vector, verbose=0, seed=seed)
            check_wrappers(path, model, vector)
        predict = _optimal(game, gamma) if model is None else Player(model, vector).predict
        is_greedy = plays_greedily(model, vector, deterministic)
        fps = game.metadata.get("render_fps", 30) if fps is None else number("fps", fps, 0.1, 1000)
        screen = _Gif(fps) if gif or _in_a_notebook() else _open_window(maker.name)
        if not isinstance(screen, _Gif):
            stack.callback(screen.close)
        shown = _Show(lambda frame: screen.show(frame, fps), episodes)
        if maker.is_native:
            vector = _ShownGames(vector, shown)
        else:
            vector.unwrapped.envs[0] = _ShownEnv(game, shown)
        vector.seed(whole_number("seed", seed, 0))
        observation, memory = vector.reset(), dict[str, Any]()
        for _ in range(max_steps):
            if shown.is_done or screen.closed:
                break
            action, state = predict(observation, deterministic=is_greedy, **memory)
            observation, _, has_ended, _ = vector.step(action)
            memory = {} if state is None else {"state": state, "episode_start": has_ended}  # if recurrent
        if gif:
            with replacing(Path(gif)) as file:
                file.write(screen.encoded())
        elif isinstance(screen, _Gif):
            _show_inline(screen.encoded())
    return [episode for episode in shown.episodes if episode["length"]]


def _optimal(env: gym.Env, gamma: float | None) -> Callable[..., Any]:
    """A `predict` that reads the state off `env`."""
    view = inspect_env(env)
    policy = solve(view.mdp, 0.99 if gamma is None else gamma).policy
    return lambda _, **__: (policy[[view.get_position()[0]]], None)


class _Show:
    """Puts frames on a screen, and counts the episodes that they belong to."""

    def __init__(self, draw: Callable[[Any], None], wanted: int) -> None:
        self.draw, self.wanted = draw, wanted
        self.episodes: list[dict[str, Any]] = []

    @property
    def is_done(self) -> bool:
        return len(self.episodes) == self.wanted and self.episodes[-1]["finished"]

    def begin(self, env: Any) -> None:
        # An Atari game is also reset after each lost life, but goes on.
        if not self.is_done and (not self.episodes or self.episodes[-1]["finished"]):
            self.episodes.append({"return": 0.0, "length": 0, "finished": False})
            self.draw(env.render())

    def add_step(self, reward: Any, info: dict[str, Any]) -> None:
        episode = self.episodes[-1]
        episode["return"] += float(reward)
        episode["length"] += 1
        if "episode" in info:  # the Monitor knows the score behind any clipping
            episode.update({"return": float(info["episode"]["r"]), "finished": True})


class _ShownEnv(gym.Wrapper):
    """Sits inside the VecEnv, where it sees an episode's last frame before the automatic reset."""

    def __init__(self, env: gym.Env, show: _Show) -> None:
        super().__init__(env)
        self.show = show

    def reset(self, **options: Any) -> Any:
        result = self.env.reset(**options)
        self.show.begin(self)
        return result

    def step(self, action: Any) -> Any:
        result = _, reward, _, _, info = self.env.step(action)
        self.show.draw(self.render())
        self.show.add_step(reward, info)
        return result


class _ShownGames(VecEnvWrapper):
    """The same around `NativeAtari`, which has no inside, and shows the next game as soon as one is over."""

    def __init__(self, venv: VecEnv, show: _Show) -> None:
        super().__init__(venv)
        self.show = show

    def reset(self) -> Any:
        observations = self.venv.reset()
        self.show.begin(self)
        return observations

    def step_wait(self) -> Any:
        result = _, (reward,), _, (info,) = self.venv.step_wait()
        self.show.add_step(reward, info)
        if "episode" in info:
            self.show.begin(self)
        else:
            self.show.draw(self.render())
        return result


def _in_a_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _show_inline(gif: bytes) -> None:
    from IPython.display import display_html

    source = f"data:image/gif;base64,{base64.b64encode(gif).decode()}"
    display_html(f'<img alt="The agent at play" src="{source}">', raw=True)


def _open_window(title: str) -> Any:
    import pygame

    from rl_envs.rendering.window import Window

    pygame.display.init()
    if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
        raise OSError("There is no display to open a window on: ask for a GIF")
    return Window(title)


class _Gif:
    """Takes frames as a `Window` does."""

    closed = False

    def __init__(self, fps: float) -> None:
        self.frame_ms = max(_SHORTEST_FRAME_MS, round(1000 / fps))
        self.frames: list[Image.Image] = []

    def show(self, frame: np.ndarray, fps: float) -> None:
        if (len(self.frames) + 1) * frame.shape[0] * frame.shape[1] > MAX_GIF_PIXELS:
            raise ValueError(f"A GIF of this size holds {len(self.frames):,} frames: ask for fewer steps")
        self.frames.append(Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE))

    def encoded(self) -> bytes:
        first, *rest = self.frames
        durations = [self.frame_ms] * len(rest) + [max(self.frame_ms, _LAST_FRAME_MS)]
        file = io.BytesIO()
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False)
        return file.getvalue()
