"""An agent's replay buffer: choosing it from SB3's settings, and keeping it in a file of its own."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common import buffers as sb3_buffers
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper
from stable_baselines3.her import HerReplayBuffer

from rl_agents.replay import files
from rl_agents.replay.buffer import ReplayBuffer
from rl_agents.saving import File
from rl_agents.saving.settings import MissingCode, require_code, storable_class
from rl_agents.stepping.masks import has_masks
from rl_agents.training.agent import Agent
from rl_envs.checks import number, of_type

# Ours gives the same samples as these, in less time and memory.
_REPLACED_BUFFERS = sb3_buffers.ReplayBuffer, sb3_buffers.DictReplayBuffer, sb3_buffers.NStepReplayBuffer

for _buffer_class in (*_REPLACED_BUFFERS, HerReplayBuffer):
    storable_class(_buffer_class)


class StoringAgent(Agent):
    buffer_size: int
    gamma: float
    n_steps: int
    train_freq: Any
    replay: bool
    replay_buffer_class: Any
    replay_buffer_kwargs: dict[str, Any]
    optimize_memory_usage: bool
    prioritized_replay: bool
    prioritized_replay_alpha: float
    prioritized_replay_eps: float

    replay_buffer: Any = None

    def _setup_model(self) -> None:
        of_type("replay_buffer_class", self.replay_buffer_class, type | None, "a class")
        of_type("replay_buffer_kwargs", self.replay_buffer_kwargs, dict, "a dictionary")
        super()._setup_model()
        self.replay_buffer = self._make_buffer()

    def _make_buffer(self) -> Any:
        size = self.buffer_size if self.replay else self.train_freq.frequency * self.n_envs
        arguments: tuple[Any, ...] = size, self.observation_space, self.action_space
        options: dict[str, Any] = {"device": self.device, "n_envs": self.n_envs}
        alpha = number("prioritized_replay_alpha", self.prioritized_replay_alpha, 0, 1)
        least_error = number("prioritized_replay_eps", self.prioritized_replay_eps, 1e-30)
        priorities: dict[str, Any] = (
            {"alpha": alpha, "least_error": least_error} if self.prioritized_replay else {}
        )
        given = self.replay_buffer_kwargs
        if priorities and not self.replay:
            raise ValueError("prioritized_replay needs replay, but replay=False")
        if self.replay_buffer_class in (None, ReplayBuffer, *_REPLACED_BUFFERS):
            options |= {"n_steps": self.n_steps, "gamma": self.gamma, "in_order": not self.replay}
            options |= {"generator": self._generator, "masked": self.env is not None and has_masks(self.env)}
            options["n_stack"] = _frames_per_observation(self.env, self.observation_space)
            return ReplayBuffer(*arguments, **options | priorities | given)
        if priorities or self.n_steps > 1 or not self.replay:
            raise ValueError(
                "prioritized_replay, n_steps and replay=False need the default replay_buffer_class"
            )
        if self.env is None or isinstance(self.replay_buffer_class, MissingCode):
            return None  # predicting needs no buffer
        require_code(given)
        if not all(hasattr(self.replay_buffer_class, method) for method in ("add", "sample")):
            raise TypeError(
                f"replay_buffer_class needs `add` and `sample`, which {self.replay_buffer_class} lacks"
            )
        if issubclass(self.replay_buffer_class, HerReplayBuffer):
            options["env"] = self.env
        options["optimize_memory_usage"] = self.optimize_memory_usage
        return self.replay_buffer_class(*arguments, **options | given)

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        had_env = self.env is not None
        super().set_env(env, force_reset)
        # Only the environment tells whether frames are stacked and actions masked.
        if not had_env and not (self.replay_buffer and self.replay_buffer.size()):
            self.replay_buffer = self._make_buffer()

    def _setup_learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.replay_buffer.require_room(total_timesteps)
        return super()._setup_learn(total_timesteps, *args, **kwargs)

    def _checked_buffer(self) -> Any:
        """The buffer, which the user may have replaced, if it suits the environments."""
        buffer = self.replay_buffer
        if buffer is None:
            require_code(self.replay_buffer_class)
            raise ValueError("This replay_buffer_class needs an environment: pass `env=` to `load`")
        if buffer.n_envs != self.n_envs or buffer.action_space != self.action_space:
            raise ValueError("The replay buffer was made for other environments")
        ours = isinstance(buffer, ReplayBuffer)
        if ours and buffer.rows.space != self.observation_space:
            raise ValueError(f"The replay buffer holds observations from {buffer.rows.space}")
        if ours and "gamma" not in self.replay_buffer_kwargs:
            buffer.gamma = self.gamma
        return buffer

    def save_replay_buffer(self, path: File) -> None:
        """Write the buffer as plain arrays. A failure leaves an older file whole."""
        files.save(self._own_buffer(), path)

    def load_replay_buffer(self, path: File, truncate_last_traj: bool = True) -> None:
        """Read what `save_replay_buffer` wrote. A smaller buffer keeps the newest transitions.

        `truncate_last_traj` has no effect: returns never run on past a gap between transitions.
        """
        if self._environments:
            raise ValueError("The replay buffer cannot be replaced during `learn`")
        if self.replay_buffer is None:
            self.replay_buffer = self._make_buffer()
        files.load(self._own_buffer(), path)

    def _own_buffer(self) -> ReplayBuffer:
        if not isinstance(self.replay_buffer, ReplayBuffer):
            raise TypeError("Only the default replay_buffer_class can be stored without pickle")
        return self.replay_buffer


def _frames_per_observation(env: VecEnv | None, space: spaces.Space) -> int:
    """How many frames an image seems to stack. A wrong guess costs memory, never correctness."""
    if env is None or not is_image_space(space):
        return 1
    if stacker := unwrap_vec_wrapper(env, VecFrameStack):
        count = stacker.stacked_obs.n_stack
    else:
        # The names in `NativeAtari` and in Gymnasium's `FrameStackObservation`.
        count = next(
            (env.get_attr(name, [0])[0] for name in ("n_stack", "stack_size") if env.has_attr(name)), 1
        )
    return count if isinstance(count, int) and count > 0 and (space.shape or (1,))[0] % count == 0 else 1
