"""Named settings for `DQN`."""

import copy
import math
from typing import Any

from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from rl_agents.schedules import Linear
from rl_envs.checks import one_of

_SETTINGS: dict[str, dict[str, Any]] = {
    # Mnih et al. (2015). Their loss is a sum over the batch and ours a mean, so epsilon is divided by 32².
    "nature": {
        "learning_rate": 2.5e-4,
        "buffer_size": 1_000_000,
        "learning_starts": 50_000,
        "target_update_interval": 10_000,
        "exploration_schedule": Linear(1.0, 0.1, steps=1_000_000),
        "max_grad_norm": math.inf,
        "policy_kwargs": {
            "optimizer_class": RMSpropTFLike,
            "optimizer_kwargs": {"alpha": 0.95, "eps": 0.01 / 32**2, "centered": True},
        },
    },
    # For budgets of under a million steps.
    "quick-atari": {
        "learning_rate": 2e-4,
        "buffer_size": 100_000,
        "learning_starts": 10_000,
        "target_update_interval": 2_000,
        "exploration_schedule": Linear(1.0, 0.01, steps=50_000),
        "n_steps": 5,
        "dueling": True,
        "prioritized_replay": True,
        "prioritized_replay_alpha": 0.5,
        "policy_kwargs": {"optimizer_kwargs": {"eps": 1.5e-4}},
    },
    "small-mdp": {
        "learning_rate": Linear(1e-3, 0.0),
        "target_update_interval": 250,
        "exploration_fraction": 0.5,
        "exploration_final_eps": 0.2,
    },
    # RL Zoo's, which SB3's DQN takes too.
    "zoo-atari": {
        "buffer_size": 100_000,
        "learning_starts": 100_000,
        "target_update_interval": 1_000,
        "exploration_final_eps": 0.01,
    },
    "zoo-cartpole": {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1_000,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
    "zoo-mountaincar": {
        "learning_rate": 4e-3,
        "batch_size": 128,
        "buffer_size": 10_000,
        "learning_starts": 1_000,
        "gamma": 0.98,
        "target_update_interval": 600,
        "train_freq": 16,
        "gradient_steps": 8,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.07,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
}
PRESETS = tuple(_SETTINGS)


def preset(name: str, **changes: Any) -> dict[str, Any]:
    """Keywords for `DQN`, as in `DQN("CnnPolicy", env, **preset("nature", buffer_size=500_000))`."""
    return copy.deepcopy(_SETTINGS[one_of("preset", name, PRESETS)]) | changes
