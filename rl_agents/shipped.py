"""Settings that are known to work, for each agent and environment where the defaults are not enough."""

import copy
from typing import Any

from rl_agents.approximators.features import TileCoding
from rl_agents.replay import preset
from rl_agents.schedules import Linear

# Besides the constructor's keywords: `policy`, `n_timesteps`, and `n_envs` (1 if absent), as in the RL Zoo.
SHIPPED: dict[tuple[str, str], dict[str, Any]] = {
    ("SARSA", "MountainCar-v0"): {
        "policy": "LinearPolicy",
        "n_timesteps": 100_000,
        "policy_kwargs": {"features": TileCoding(n_tilings=8, n_tiles=8)},
        "learning_rate": 0.1 / 8,
        "gamma": 1.0,
        "epsilon": 0.0,
        "lam": 0.9,
        "traces": "replacing",
    },
    ("ActorCritic", "CartPole-v1"): {
        "policy": "MlpPolicy",
        "n_timesteps": 500_000,
        "n_envs": 16,
        "learning_rate": Linear(1e-3, 0),
    },
    ("ActorCritic", "Pendulum-v1"): {
        "policy": "LinearPolicy",
        "n_timesteps": 400_000,
        "learning_rate": Linear(2e-3, 0),
        "gamma": 0.95,
        "n_steps": 4,
        "gae_lambda": 0.5,
        "vf_coef": 20.0,
    },
    ("REINFORCE", "CartPole-v1"): {
        "policy": "MlpPolicy",
        "n_timesteps": 200_000,
        "learning_rate": Linear(1e-3, 0),
    },
    ("REINFORCE", "RLCourse/ShortCorridor-v0"): {
        "policy": "TabularPolicy",
        "n_timesteps": 500_000,
        "learning_rate": Linear(2**-11, 0),
        "gamma": 1.0,
        "vf_coef": 10.0,
    },
    ("DQN", "CartPole-v1"): preset("zoo-cartpole", policy="MlpPolicy", n_timesteps=50_000),
    ("DQN", "MountainCar-v0"): preset("zoo-mountaincar", policy="MlpPolicy", n_timesteps=120_000),
    ("DQN", "RLCourse/Football-v0"): preset("small-mdp", policy="MlpPolicy", n_timesteps=20_000),
    ("DQN", "RLCourse/GridWorld-v0"): preset("small-mdp", policy="MlpPolicy", n_timesteps=200_000),
}


def shipped_settings(agent: str | type, env_id: str) -> dict[str, Any]:
    """The settings for `agent` (a class or its name) on `env_id`; empty if we ship none."""
    name = agent if isinstance(agent, str) else agent.__name__
    return copy.deepcopy(SHIPPED.get((name, env_id.rpartition(":")[2]), {}))
