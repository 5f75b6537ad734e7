"""Atari games for SB3 algorithms, on ALE's native vector environment or on SB3's own wrappers."""

import time
import weakref
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

from rl_envs.checks import one_of, whole_number

try:
    import ale_py
    from ale_py.vector_env import AtariVectorEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('Atari games need the atari extra: pip install ".[atari]"') from error

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)

_FIRE = 1  # its place among the actions of a game that has it
_GO_ON = -1  # in place of a seed


def rom_of(game: str) -> str:
    """ALE's name for a game that is given as "MsPacman", "ms_pacman" or any of its Gymnasium ids."""
    roms = {rom.replace("_", ""): rom for rom in ale_py.roms.get_all_rom_ids()}
    name = game.removeprefix("ALE/").split("-v")[0].removesuffix("NoFrameskip").replace("_", "").lower()
    if name not in roms:
        raise ValueError(f"{game!r} is not an Atari game; they have names such as 'Pong' and 'MsPacman'")
    return roms[name]


def _id_of(game: str) -> str:
    return f"ALE/{rom_of(game).title().replace('_', '')}-v5"


def _sticky_actions(game: str) -> dict[str, Any]:
    """The option that an id such as "ALE/Pong-v5" stands for. A bare name has no sticky actions."""
    if game.startswith("ALE/") or "-v" in game:
        try:
            options = gym.spec(game if "-v" in game else f"{game}-v5").kwargs
        except gym.error.Error as error:
            raise ValueError(f"{game!r} is not an Atari id: {error}") from error
        if not isinstance(options["frameskip"], int):
            raise ValueError(
                f"{game} skips a random number of frames, and here four are skipped: drop its version"
            )
        return {"repeat_action_probability": options["repeat_action_probability"]}
    return {}


def _ale_seed(seed: int | None) -> int:
    """ALE takes 31 bits. Larger seeds are hashed, since those of evaluations would wrap round to training's."""
    return (
        seed if seed is not None and 0 <= seed < 2**31 else int(np.random.default_rng(seed).integers(2**31))
    )


def _release_with(owner: object, games: Any) -> None:
    """Or at Python's exit, since ALE reports as a leak what lives on then."""
    weakref.finalize(owner, vars(games).pop, "ale", None)


def wrapped_atari(game: str, n_envs: int = 1, seed: int | None = None, **wrapper_kwargs: Any) -> VecEnv:
    """SB3's `make_atari_env` on the game without ALE's own frame skip, with stacks of four frames."""
    options = {"frameskip": 1, "repeat_action_probability": 0.0} | _sticky_actions(game)
    games = make_atari_env(_id_of(game), n_envs, seed, wrapper_kwargs=wrapper_kwargs, env_kwargs=options)
    for emulator in games.get_attr("unwrapped"):
        _release_with(emulator, emulator)
    return VecFrameStack(games, 4)


class NativeAtari(VecEnv):
    """ALE's vector environment, which skips, shrinks and stacks frames in C++, as an SB3 `VecEnv`.

    As under SB3's wrappers, rewards are clipped to their sign, a lost life ends the episode and clears the
    stack while the game goes on, and `info["episode"]` holds a whole game's true score and its length in frames.
    The first action after a lost life is replaced by FIRE, for which many games wait.
    `options` go to `ale_py.vector_env.AtariVectorEnv`.
    """

    def __init__(
        self,
        game: str,
        n_envs: int = 1,
        seed: int | None = None,
        *,
        terminal_on_life_loss: bool = True,
        clip_reward: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        # ALE's own options would restart the game at a lost life, and lose the score.
        ours: dict[str, Any] = dict.fromkeys(
            ("episodic_life", "life_loss_info", "reward_clipping", "continuous"), False
        )
        ours |= {"batch_size": 0, "grayscale": True, "autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        if fixed := sorted(ours.keys() & options.keys()):
            raise TypeError(f"NativeAtari sets {', '.join(fixed)} itself")
        self._new_games = partial(
            AtariVectorEnv,
            rom_of(game),
            whole_number("n_envs", n_envs),
            **ours,
            **_sticky_actions(game) | options,
        )
        self.render_mode = render_mode and one_of("render_mode", render_mode, ["rgb_array"])
        self._id = _id_of(game)
        self._open_games()
        self.terminal_on_life_loss, self.clip_reward = terminal_on_life_loss, clip_reward
        has_fire = self.games.ale.get_action_set()[_FIRE] == ale_py.Action.FIRE
        self._presses_fire = has_fire and options.get("use_fire_reset", True)
        super().__init__(n_envs, self.games.single_observation_space, self.games.single_action_space)
        self.n_stack = options.get("stack_num", 4)
        self._score, self._first_frame = np.zeros(n_envs), np.zeros(n_envs, int)
        self._lives, self._frames_of_this_life = np.zeros((2, n_envs), int)
        self._lost_life = np.zeros(n_envs, bool)
        self._started = time.time()
        if seed is not None:
            self.seed(seed)

    def _open_games(self) -> None:
        self.games: Any = self._new_games()
        self._in_colour: Any = None
        if self.render_mode:  # ALE gives out no screens but its observations, so each game is played twice
            height, width, _ = gym.make(self._id).observation_space.shape  # type: ignore[misc]
            self._in_colour = self._new_games(
                grayscale=False, stack_num=1, img_height=height, img_width=width
            )
        for games in filter(None, [self.games, self._in_colour]):
            _release_with(self, games)
        self._is_stepping = self._is_seeded = False

    def reset(self) -> np.ndarray:
        if self._is_stepping:  # as after Ctrl-C. ALE's reset would wait for ever.
            self._open_games()
        seeds = np.array(
            [_GO_ON if seed is None and self._is_seeded else _ale_seed(seed) for seed in self._seeds]
        )
        observations, info = self.games.reset(seed=seeds)
        if self._in_colour:
            self._screens = self._in_colour.reset(seed=seeds)[0]
        self._reset_seeds()
        self._is_seeded, self._lost_life[:] = True, False
        self._score[:], self._frames_of_this_life[:], self._lives = 0, 1, info["lives"]
        self._first_frame = info["frame_number"] - info["episode_frame_number"]
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        actions = np.asarray(actions, np.int64).reshape(self.num_envs)
        if actions.min() < 0 or actions.max() >= self.games.single_action_space.n:
            raise ValueError(f"The actions {actions} are not all in {self.action_space}")
        actions = np.where(self._lost_life & self._presses_fire, _FIRE, actions)
        self._is_stepping = True
        self.games.send(actions)
        if self._in_colour:
            self._screens = self._in_colour.step(actions)[0]

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.games.recv()
        self._is_stepping = False
        game_over, lives = terminated | truncated, info["lives"]
        self._lost_life = lost_life = (
            ~game_over & (lives < self._lives) & (lives > 0) & self.terminal_on_life_loss
        )
        # Once a game is over, ALE's info is about the next one.
        lives_left = np.where(terminated, 0, np.where(truncated, self._lives, lives))
        first_frame = info["frame_number"] - info["episode_frame_number"]
        lengths, self._first_frame, self._lives = first_frame - self._first_frame, first_frame, lives
        self._score += rewards
        self._frames_of_this_life += 1
        infos: list[dict[str, Any]] = [
            {"lives": int(count), "TimeLimit.truncated": False} for count in lives_left
        ]
        for env in np.flatnonzero(game_over | lost_life):
            final = (info["final_obs"] if game_over[env] else observations)[env].copy()
            final[: -self._frames_of_this_life[env]] = 0
            infos[env]["terminal_observation"], self._frames_of_this_life[env] = final, 1
            if game_over[env]:
                infos[env]["TimeLimit.truncated"] = bool(truncated[env] and not terminated[env])
                seconds = round(time.time() - self._started, 6)
                infos[env]["episode"] = {
                    "r": self._score.item(env),
                    "l": lengths.item(env),
                    "t": seconds,
                }
                self._score[env] = 0
        for env in np.flatnonzero(self._frames_of_this_life < self.n_stack):
            observations[env, : -self._frames_of_this_life[env]] = 0
        rewards = np.sign(rewards) if self.clip_reward else rewards
        return observations, rewards.astype(np.float32), game_over | lost_life, infos

    def get_images(self) -> list[np.ndarray | None]:
        if not self._in_colour:
            raise ValueError('To see the screens, give NativeAtari render_mode="rgb_array"')
        return [*self._screens[:, 0]]

    def close(self) -> None:
        for games in filter(None, [self.games, self._in_colour]):
            games.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("ALE's native games have no attributes of their own")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("ALE's native games have no methods of their own")

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        # It reports whole games as a Monitor does, so `evaluate_policy` should count those and not lives.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
