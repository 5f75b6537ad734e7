"""Settings that are known to work, for each agent and environment where the defaults are not enough."""

import copy
import re
from itertools import product
from typing import Any

from rl_agents.approximators.features import TileCoding
from rl_agents.networks.screens import ScreenCNN
from rl_agents.replay import preset
from rl_agents.schedules import Linear, PerVisit


def _each(agents: str, envs: str, settings: dict[str, Any]) -> dict[tuple[str, str], dict[str, Any]]:
    """The same settings for every pair. An environment without a version is one of ours."""
    ids = [env if "-v" in env else f"RLCourse/{env}-v0" for env in envs.split()]
    return dict.fromkeys(product(agents.split(), ids), settings)


# Only the length differs from the defaults, so a comparison with another agent stays like for like.
_LONGER = {"policy": "TabularPolicy", "n_timesteps": 1_000_000}
# Gambler's stakes differ by far less than their outcomes do, and large steps make the luckiest look best.
_SMALL_STEPS = _LONGER | {"learning_rate": Linear(0.005, 0)}
# An episode that loops would swamp a value with its many visits, and old returns must fade as the policy improves.
_FIRST_VISITS = _LONGER | {"first_visit": True, "learning_rate": PerVisit(0.6)}
# A softmax that settles on the first tolerable route never tries the better one.
_MORE_ENTROPY = _LONGER | {"ent_coef": 5.0}
# A value crosses one step for each update of the target network, so long paths need many.
_SMALL_NETWORK = preset(
    "small-mdp",
    policy="MlpPolicy",
    n_timesteps=100_000,
    learning_rate=Linear(5e-3, 0),
    target_update_interval=100,
    policy_kwargs={"net_arch": [32]},
)
# On Gambler each such update also adds to the bias of the maximum, and good play needs only a few.
_RARE_TARGETS = _SMALL_NETWORK | {
    "n_timesteps": 300_000,
    "learning_rate": Linear(3e-4, 0),
    "target_update_interval": 50_000,
    "exploration_final_eps": 1.0,
    "double_q": True,
    "policy_kwargs": {"net_arch": [16]},
}

# Without hidden layers PPO is a table, and without the entropy it settles on never reaching the goal.
_PROXIMAL_TABLE = {
    "policy": "MlpPolicy",
    "n_timesteps": 500_000,
    "n_envs": 8,
    "policy_kwargs": {"net_arch": []},
    "learning_rate": Linear(0.1, 0),
    "n_steps": 128,
    "batch_size": 256,
    "n_epochs": 4,
    "gae_lambda": 0.8,
    "ent_coef": 0.3,
}

# DQN's for every game. SB3's DQN takes all of these too.
ATARI: dict[str, Any] = {
    "policy": "CnnPolicy",
    "n_timesteps": 300_000,
    "n_envs": 8,
    "learning_rate": Linear(1e-3, 5e-5),  # not to 0, so that a longer run goes on learning
    "buffer_size": 100_000,
    "learning_starts": 4_000,
    "batch_size": 64,
    "train_freq": 1,
    "n_steps": 5,
    "target_update_interval": 500,
    "exploration_fraction": 0.05,
    "exploration_final_eps": 0.01,
    "stats_window_size": 10,
    "policy_kwargs": {
        "features_extractor_class": ScreenCNN,
        "net_arch": [],
        "optimizer_kwargs": {"eps": 1e-5},
    },
}
_ATARI_ID = re.compile(r"ALE/.*|.*NoFrameskip-v\d")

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
    # The Zoo's, but looking further ahead in place of `use_sde`.
    ("PPO", "Pendulum-v1"): {
        "policy": "MlpPolicy",
        "n_timesteps": 300_000,
        "n_envs": 4,
        "learning_rate": Linear(1e-3, 0),
        "n_steps": 1024,
        "gamma": 0.95,
    },
    # With noise that changes on each step, it learns to save fuel before it has seen the goal.
    ("PPO", "MountainCarContinuous-v0"): {
        "policy": "MlpPolicy",
        "n_timesteps": 100_000,
        "use_sde": True,
        "sde_sample_freq": 16,
    },
    **_each("PPO", "Cliff Taxi-v4", _PROXIMAL_TABLE),
    ("DQN", "CartPole-v1"): preset("zoo-cartpole", policy="MlpPolicy", n_timesteps=50_000),
    ("DQN", "MountainCar-v0"): preset("zoo-mountaincar", policy="MlpPolicy", n_timesteps=120_000),
    ("DQN", "RLCourse/Football-v0"): preset("small-mdp", policy="MlpPolicy", n_timesteps=20_000),
    ("DQN", "RLCourse/GridWorld-v0"): preset("small-mdp", policy="MlpPolicy", n_timesteps=200_000),
    **_each("DQN", "JumpGrid CornerGrid WindyGrid Cliff MaximizationBias FrozenLake-v1", _SMALL_NETWORK),
    **_each("DQN", "Taxi-v4", _SMALL_NETWORK | {"n_timesteps": 250_000}),
    **_each("DQN", "Gambler", _RARE_TARGETS),
    **_each("MonteCarlo", "JumpGrid WindyGrid Cliff Gambler FrozenLake-v1 Taxi-v4", _FIRST_VISITS),
    **_each("SARSA DoubleQLearning", "Cliff FrozenLake-v1 Taxi-v4", _LONGER),
    **_each("ExpectedSARSA", "FrozenLake-v1", _LONGER),
    **_each("DoubleQLearning", "JumpGrid", _LONGER),
    **_each("SARSA ExpectedSARSA QLearning DoubleQLearning", "Gambler", _SMALL_STEPS),
    **_each("DynaQ DynaQPlus", "Gambler", _SMALL_STEPS | {"learning_rate": Linear(0.0005, 0)}),
    **_each("PrioritizedSweeping", "Gambler", _LONGER | {"theta": 1e-3}),
    **_each("REINFORCE", "WindyGrid Gambler FrozenLake-v1 Taxi-v4", _LONGER),
    **_each("REINFORCE", "JumpGrid Cliff", _MORE_ENTROPY),
    **_each("ActorCritic", "Gambler ShortCorridor FrozenLake-v1 Taxi-v4", _LONGER),
    **_each("ActorCritic DifferentialActorCritic", "JumpGrid", _MORE_ENTROPY),
}


def shipped_settings(agent: str | type, env_id: str) -> dict[str, Any]:
    """The settings for `agent` (a class or its name) on exactly that id; empty if we ship none."""
    name = agent if isinstance(agent, str) else agent.__name__
    is_atari = name == "DQN" and _ATARI_ID.fullmatch(env_id)
    return copy.deepcopy(ATARI if is_atari else SHIPPED.get((name, env_id), {}))
