"""What an environment's own table calls its states and actions, and where it starts."""

from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.stepping.positions import members_of
from rl_envs import MDPEnv


def labels_of(env: VecEnv | None) -> dict[str, Any]:
    """`action_names`, `state_names` and `initial`, as far as they hold for what the agent sees and does."""
    layer = next(iter(members_of(env)), None) if env else None
    shows_states = True
    while isinstance(layer, gym.Wrapper) and not isinstance(layer, gym.ActionWrapper):
        layer, shows_states = layer.env, shows_states and not isinstance(layer, gym.ObservationWrapper)
    if not isinstance(layer, MDPEnv) or env is None or env.action_space != layer.action_space:
        return {}
    mdp = layer.mdp
    if shows_states and env.observation_space == gym.spaces.Discrete(mdp.n_states):
        return {"action_names": mdp.action_names, "state_names": mdp.state_names, "initial": mdp.initial}
    return {"action_names": mdp.action_names}
