"""The replay buffer that an agent's settings ask for."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common import buffers as sb3_buffers
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper
from stable_baselines3.her import HerReplayBuffer

from rl_agents.replay.buffer import ReplayBuffer
from rl_agents.saving.settings import MissingCode, require_code, storable_class
from rl_agents.sources import is_ours
from rl_agents.stepping.masks import has_masks
from rl_envs.checks import number, of_type, whole_number

# Ours gives the same samples as these, in less time and memory.
_REPLACED_BUFFERS = sb3_buffers.ReplayBuffer, sb3_buffers.DictReplayBuffer, sb3_buffers.NStepReplayBuffer

for _buffer_class in (*_REPLACED_BUFFERS, HerReplayBuffer):
    storable_class(_buffer_class)


def make_buffer(agent: Any, generator: np.random.Generator) -> Any:
    """None if it needs an environment or code that a loaded agent lacks: predicting needs no buffer."""
    kind, given, env = agent.replay_buffer_class, agent.replay_buffer_kwargs, agent.env
    size = _size(agent)
    agent._buffer_made_for = {"size": size, "n_steps": agent.n_steps}
    if isinstance(kind, MissingCode):
        return None
    of_type("replay_buffer_class", kind, type | None, "a class")
    of_type("replay_buffer_kwargs", given, dict, "a dictionary")
    kind = ReplayBuffer if kind in (None, *_REPLACED_BUFFERS) else kind
    options = {"device": agent.device, "n_envs": agent.n_envs}
    alpha = number("prioritized_replay_alpha", agent.prioritized_replay_alpha, 0, 1)
    least_error = number("prioritized_replay_eps", agent.prioritized_replay_eps, 1e-30)
    if agent.prioritized_replay and not agent.replay:
        raise ValueError("prioritized_replay needs replay, but replay=False")
    if issubclass(kind, ReplayBuffer):
        options |= {"n_steps": agent.n_steps, "gamma": agent.gamma, "in_order": not agent.replay}
        options |= {"generator": generator, "masked": env is not None and has_masks(env)}
        options |= {"alpha": alpha, "least_error": least_error} if agent.prioritized_replay else {}
        options["n_stack"] = _frames_per_observation(env, agent.observation_space)
    elif agent.prioritized_replay or agent.n_steps > 1 or not agent.replay:
        raise ValueError("prioritized_replay, n_steps and replay=False need the default replay_buffer_class")
    elif env is None:
        return None
    elif not all(hasattr(kind, method) for method in ("add", "sample")):
        raise TypeError(f"replay_buffer_class needs `add` and `sample`, which {kind} lacks")
    else:
        options |= {"env": env} if issubclass(kind, HerReplayBuffer) else {}
        options["optimize_memory_usage"] = agent.optimize_memory_usage
    require_code(given)
    return kind(size, agent.observation_space, agent.action_space, **options | given)


def _size(agent: Any) -> int:
    return agent.buffer_size if agent.replay else agent.train_freq.frequency * agent.n_envs


def checked_buffer(agent: Any, is_masked: bool | None) -> Any:
    """The agent's buffer, which the user may have replaced, if it suits the settings and the environments.

    `is_masked` is None while no environment is being stepped.
    """
    buffer = agent.replay_buffer
    if buffer is None:
        require_code(agent.replay_buffer_class)
        raise ValueError(
            "There is no replay buffer. One of this class needs an environment: pass `env=` to `load`"
        )
    if buffer.n_envs != agent.n_envs or buffer.action_space != agent.action_space:
        raise ValueError("The replay buffer was made for other environments")
    if not isinstance(buffer, ReplayBuffer):
        if is_masked:
            raise TypeError(
                f"{type(buffer).__name__} keeps no action masks, so targets would take the values of illegal "
                "actions: use the default replay_buffer_class"
            )
        return buffer
    if buffer.encoder.space != agent.observation_space:
        raise ValueError(f"The replay buffer holds observations from {buffer.encoder.space}")
    if is_masked:
        buffer.keep_masks()
    elif buffer.masked and is_masked is not None:
        raise ValueError("The replay buffer was made for an environment with action masks")
    if not is_ours(buffer.sample) and (buffer.alpha is not None or buffer.masked):
        raise TypeError("A replaced `sample` gives no priorities or action masks, which this buffer keeps")
    _follow_settings(buffer, agent)
    return buffer


def _follow_settings(buffer: ReplayBuffer, agent: Any) -> None:
    """Only those that were assigned since, as the buffer may be another agent's or the user's own."""
    then, size = agent._buffer_made_for, _size(agent)
    if size != then["size"] and size // agent.n_envs != buffer.buffer_size:
        name = "buffer_size" if agent.replay else "train_freq"
        raise ValueError(f"{name} cannot change, since the replay buffer was built for it: make a new agent")
    if agent.n_steps != then["n_steps"]:
        buffer.n_steps = then["n_steps"] = whole_number("n_steps", agent.n_steps)
    if "gamma" not in agent.replay_buffer_kwargs:
        buffer.gamma = agent.gamma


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
