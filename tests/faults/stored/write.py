"""Writes one small file of each stored format, and notes in `held.json` what each model held.

A release that adds an agent or changes a format runs `python -m tests.faults.stored.write VERSION` and commits
`VERSION.tar.xz` beside the older files, which are never written again.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import rl_agents
from rl_agents import Exponential, Linear, PerStateVisit, PerVisit, RMSError
from rl_agents.demo.book import BOOK
from rl_agents.demo.course import COURSE
from rl_agents.experiments.checkpoints import PeriodicSaving, RunFolder
from rl_agents.experiments.crosscheck import Setup, head_to_head, whole_runs
from rl_agents.homework import write_starter
from rl_agents.playground.maps import Map

GRID, FOOTBALL = "RLCourse/GridWorld-v0", "RLCourse/Football-v0"
FRAMES = np.random.default_rng(0).integers(256, size=(12, 1, 5, 5), dtype=np.uint8)
SCREENS = np.kron(FRAMES, np.ones((8, 8), np.uint8))


def showing(pictures, env):
    space = gym.spaces.Box(0, 255, pictures.shape[1:], np.uint8)
    return gym.wrappers.TransformObservation(env, pictures.__getitem__, space)


def stacked_frames():
    env = make_vec_env(GRID, wrapper_class=lambda env: showing(FRAMES, env))
    return VecFrameStack(env, 3, channels_order="first")


def two_switches():
    space = gym.spaces.MultiDiscrete([2, 2])
    return gym.wrappers.TransformAction(gym.make(GRID), lambda action: 2 * action[0] + action[1], space)


def dictionaries():
    space = gym.spaces.Dict(row=gym.spaces.Discrete(3), column=gym.spaces.Box(0, 3, (1,)))
    return gym.wrappers.TransformObservation(
        gym.make(GRID), lambda s: {"row": s // 4, "column": np.float32([s % 4])}, space
    )


ENVS = {
    "grid": lambda: gym.make(GRID),
    "two grids": lambda: make_vec_env(GRID, 2),
    "gambler": lambda: gym.make("RLCourse/Gambler-v0", goal=6),
    "car": lambda: gym.make("MountainCar-v0"),
    "cartpole": lambda: gym.make("CartPole-v1"),
    "normalized pendulum": lambda: VecNormalize(make_vec_env("Pendulum-v1")),
    "frames": stacked_frames,
    "dictionaries": dictionaries,
    "screens": lambda: showing(SCREENS, gym.make(GRID)),
    "switches": two_switches,
    "bandit": lambda: gym.make("RLCourse/Bandit-v0"),
    "queue": lambda: gym.make("RLCourse/AccessControl-v0"),
    "blackjack": lambda: gym.make("Blackjack-v1"),
}


def features(kind):
    return {"policy_kwargs": {"features": kind}}


NETWORK = {"policy_kwargs": {"net_arch": [4], "activation_fn": torch.nn.Tanh}}
REPLAY = {"buffer_size": 40, "learning_starts": 10, "batch_size": 4, "target_update_interval": 25, **NETWORK}
TABLE, LINEAR, MLP = "TabularPolicy", "LinearPolicy", "MlpPolicy"
EPOCHS = {"n_steps": 16, "batch_size": 8, "n_epochs": 2, **NETWORK}
SCREEN_CNN = {
    "features_extractor_class": rl_agents.ScreenCNN,
    "features_extractor_kwargs": {"features_dim": 4, "channels": (2, 2, 2)},
    "net_arch": [],
}
RANDOM = {"behaviour_policy": np.full((12, 4), 0.25)}
STEPS = 122

# The agent, its policy, its environment and its settings.
MODELS = {
    "td-traces": ("TD", TABLE, "grid", {"lam": 0.8, "target_policy": np.arange(12) % 4}),
    "monte-carlo": ("MonteCarlo", TABLE, "grid", {"learning_rate": PerVisit(1.0), "epsilon": 0.5}),
    "sarsa-n-steps": ("SARSA", TABLE, "two grids", {"n_steps": 4, "epsilon": Linear(1, 0.2, steps=400)}),
    "double-q": ("DoubleQLearning", TABLE, "grid", {"epsilon": Exponential(1, 0.1, episodes=50)}),
    "dyna-q": ("DynaQ", TABLE, "grid", {"epsilon": LinearSchedule(1, 0.1, 0.5), "initial_value": 0.5}),
    "masked": ("QLearning", TABLE, "gambler", {"gamma": 1.0, "epsilon": 0.5}),
    "tiles": (
        "SARSA",
        LINEAR,
        "car",
        {"lam": 0.8, "traces": "replacing"} | features(rl_agents.TileCoding(2, (3, 4))),
    ),
    "groups": ("TD", LINEAR, "grid", {"n_steps": 3} | features(rl_agents.StateAggregation(2))),
    "fourier": ("ExpectedSARSA", LINEAR, "grid", {"lam": 0.5, "beta": 2.0} | features(rl_agents.Fourier(2))),
    "radial": ("QLearning", LINEAR, "car", features(rl_agents.RadialBasis(3, width=0.5))),
    "one-hot": ("REINFORCE", LINEAR, "grid", features(rl_agents.OneHot())),
    "mlp": ("QLearning", MLP, "cartpole", NETWORK),
    "actor-critic": ("ActorCritic", MLP, "grid", {"n_steps": 7, **NETWORK}),
    "actor-critic-normalized": ("ActorCritic", MLP, "normalized pendulum", NETWORK),
    "dqn": ("DQN", MLP, "cartpole", REPLAY),
    "dqn-prioritized": (
        "DQN",
        MLP,
        "gambler",
        REPLAY | {"prioritized_replay": True, "dueling": True, "n_steps": 3},
    ),
    "dqn-frames": ("DQN", MLP, "frames", REPLAY | {"double_q": True, "train_freq": (1, "episode")}),
    "dqn-dictionaries": ("DQN", "MultiInputPolicy", "dictionaries", REPLAY),
    # Since 0.4.0
    "dqn-screens": ("DQN", "CnnPolicy", "screens", REPLAY | {"policy_kwargs": SCREEN_CNN}),
    "dutch": ("SARSA", LINEAR, "grid", {"lam": 0.8, "traces": "dutch"} | features(rl_agents.Polynomial(2))),
    "exploring-starts": ("MonteCarlo", TABLE, "blackjack", {"exploring_starts": True, "first_visit": True}),
    "off-policy-monte-carlo": ("MonteCarlo", TABLE, "grid", RANDOM),
    "off-policy-td": ("TD", TABLE, "grid", {"n_steps": 2, "target_policy": np.arange(12) % 4, **RANDOM}),
    "tree-backup": ("TreeBackup", TABLE, "grid", {"n_steps": 3, **RANDOM}),
    "lambda-return": ("OfflineLambdaReturn", TABLE, "grid", {"lam": 0.6}),
    "batch-td": ("BatchTD", TABLE, "two grids", {"lam": 0.5}),
    "batch-monte-carlo": ("BatchMonteCarlo", TABLE, "grid", {}),
    "lstd": ("LSTD", LINEAR, "grid", {"lam": 0.5, "regularization": 0.1} | features(rl_agents.Fourier(2))),
    "tdc": ("TDC", TABLE, "grid", {"secondary_learning_rate": 0.05}),
    "emphatic-td": ("EmphaticTD", TABLE, "grid", {}),
    "dyna-q-plus": ("DynaQPlus", TABLE, "grid", {"kappa": 0.01}),
    "prioritized-sweeping": ("PrioritizedSweeping", TABLE, "grid", {"theta": 1e-6}),
    "sample-average": ("SampleAverage", TABLE, "bandit", {"epsilon": PerStateVisit(20)}),
    "ucb": ("UCB", TABLE, "bandit", {"c": 1.5}),
    "thompson": ("ThompsonSampling", TABLE, "bandit", {"noise": 0.5}),
    "gradient-bandit": ("GradientBandit", TABLE, "bandit", {}),
    "differential-sarsa": ("DifferentialSARSA", TABLE, "queue", {"eta": 0.2}),
    "differential-q": ("DifferentialQLearning", LINEAR, "grid", features(rl_agents.OneHot())),
    "differential-actor-critic": ("DifferentialActorCritic", TABLE, "queue", {"n_steps": 7}),
    "q-critic": ("ActorCritic", TABLE, "gambler", {"critic": "q", "critic_learning_rate": 0.2}),
    "reinforce-mid-step": ("REINFORCE", MLP, "grid", NETWORK),
    "ppo-mid-step": ("PPO", MLP, "two grids", EPOCHS | {"clip_range": Linear(0.3, 0.1), "target_kl": 0.5}),
    "ppo-masked": ("PPO", MLP, "gambler", EPOCHS),
    "ppo-switches": ("PPO", MLP, "switches", EPOCHS),
    "ppo-sde": ("PPO", MLP, "normalized pendulum", EPOCHS | {"use_sde": True}),
    "ppo-screens": ("PPO", "CnnPolicy", "screens", EPOCHS | {"policy_kwargs": SCREEN_CNN}),
    "ppo-dictionaries": ("PPO", "MultiInputPolicy", "dictionaries", EPOCHS),
}
BUFFERS = "dqn", "dqn-prioritized", "dqn-frames", "dqn-dictionaries"

TRAIN = {
    "agent": "DQN",
    "env": FOOTBALL,
    "checkpoint_every": 60,
    "progress": False,
    "shipped": False,
    **REPLAY,
}
TRAIN_ON_A_MAP = {"agent": "QLearning", "env": "maze.txt", "gamma": 0.9, "progress": False}
RUNS = {
    "train/dqn": TRAIN,
    "train/map": TRAIN_ON_A_MAP,
    "train/ppo": {"agent": "PPO", "env": "CartPole", "progress": False, **EPOCHS, "n_steps": 10, "n_envs": 2},
}
COMPARE = {
    "compare": {
        "agents": ["QLearning", "SARSA(n_steps=4)"],
        "env": "Football",
        "episodes": 5,
        "epsilon": Linear(1, 0.1),
    },
    "compare-on-a-map": {
        "agents": "QLearning",
        "env": "maze.txt",
        "episodes": 5,
        "vary": {"gamma": [0.5, 0.9]},
    },
    "compare-measures": {
        "agents": ["DynaQPlus", "UCB"],
        "env": "GridWorld",
        "steps": 30,
        "curve": {"earned": "return", "lost": "regret", "error": RMSError(weights="on_policy")},
        "at": [10, 30],
        "final_score": False,
    },
}
# It is stopped at its checkpoint of step 60.
UNFINISHED = {"agents": "PPO", "env": "GridWorld", "steps": 96, "seeds": 1, "n_jobs": 1, **EPOCHS}
UNFINISHED |= {"curve": ["reward", "regret"], "at": [20, 40, 96], "out": "unfinished", "shipped": False}
# Experiments of two steps and one seed, of which only the journal is kept.
JOURNALS = {
    "cliff": {
        "agents": ["TD", "MonteCarlo", "ExpectedSARSA", "DoubleQLearning", "DynaQ", "A2C"],
        "env": "Cliff",
        "shipped": False,
        "vary": {"gamma": [0.5]},
    },
    "lake": {"agents": "SARSA", "env": "FrozenLake", "learning_rate": PerVisit(0.7), "deterministic": False},
    "car": {"agents": ["SARSA", "DQN"], "env": "MountainCar", "eval_episodes": 1},
    "ppo": {"agents": stable_baselines3.PPO, "env": "Chain", "n_steps": 2, "batch_size": 2},
    "corridor": {"agents": "REINFORCE", "env": "ShortCorridor", "shipped": False},
}
JOURNALS_SINCE_0_3_0 = {name: JOURNALS[name] for name in ("lake", "car", "ppo")} | {
    "shipped": {"agents": ["SARSA", "REINFORCE", "DQN"], "env": "Cliff"},
    "blackjack": {"agents": "QLearning", "env": "Blackjack", "eval_episodes": 1},
    "game": {"agents": "DQN", "env": "Pong", "buffer_size": 10, "eval_episodes": 1},
}
JOURNALS_SINCE_0_4_0 = JOURNALS_SINCE_0_3_0 | {
    "shipped-ppo": {"agents": ["PPO", "ActorCritic"], "env": "CartPole", "n_steps": 2, "eval_episodes": 1},
    "drifting": {"agents": ["SampleAverage", "UCB"], "env": "Bandit", "env_options": {"drift": 0.5}},
    "queue": {"agents": ["DifferentialSARSA", "DifferentialActorCritic"], "env": "AccessControl"},
    "prediction": {"agents": ["LSTD", "TDC", "EmphaticTD", "BatchTD"], "env": "RandomWalk"},
    "maze": {"agents": ["PrioritizedSweeping", "TreeBackup"], "env": "DynaMaze"},
}
CROSSCHECK_STEPS = 100
CROSSCHECKS = {
    "crosscheck": lambda: Setup(FOOTBALL, {"buffer_size": 40, "policy_kwargs": {"net_arch": [4]}}),
    "crosscheck-ppo": lambda: Setup(FOOTBALL, EPOCHS | {"n_steps": 10, "batch_size": 10}, agent="PPO"),
}
PAGES = {"demo.html": COURSE, "book.html": BOOK}
# With each kind of cell and each setting that the playground writes.
PAINTED = """\
S A # +
b C a -
A: open, jump to a, reward 2.5
a: open
b: exit, reward -3
slip: 0.1
step_reward: -0.5
bump_reward: -1
wind: 0 1 0 0
exits_pay: leaving
"""


def behaviour(agent):
    """What a user can see of a model, on fixed observations."""
    space = agent.observation_space
    space.seed(0)
    observations = [space.sample() for _ in range(6)]
    seen = {"num_timesteps": agent.num_timesteps, "returns": [info["r"] for info in agent.ep_info_buffer]}
    seen["actions"] = [agent.predict(one, deterministic=True)[0].tolist() for one in observations]
    for name in "state_values", "action_values", "action_probabilities":
        with contextlib.suppress(
            AttributeError, NotImplementedError, TypeError, ValueError
        ):  # not all have each
            seen[name] = [np.asarray(getattr(agent, name)(one)).tolist() for one in observations]
    return seen


def transitions(buffer):
    """Each distinct transition that the buffer gives out, as a row of numbers, and how often it is drawn."""
    samples = buffer.sample(20_000)
    columns = [part for field in samples if field is not None for part in _tensors(field)]
    rows = torch.cat([column.reshape(len(column), -1).double() for column in columns], 1).numpy()
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    return {"transitions": distinct, "shares": counts / len(rows)}


def _tensors(field):
    return field.values() if isinstance(field, dict) else [field]


def write_models():
    held = {}

    def save(name, model):
        model.save(f"{name}.zip")
        if not name.startswith("dqn"):  # whose policy is SB3's own
            model.policy.save(f"{name}-policy.pth")
        held[name] = behaviour(model)

    for name, (agent, policy, env, settings) in MODELS.items():
        model = getattr(rl_agents, agent)(policy, ENVS[env](), seed=0, **settings)
        if name.endswith("mid-step"):
            model.learn(2 * STEPS, lambda *_, m=model, name=name: m.num_timesteps < STEPS or save(name, m))
        else:
            save(name, model.learn(STEPS))
        if agent == "DQN":
            model.save_replay_buffer(f"{name}-replay.pkl")
        if name in BUFFERS:
            np.savez_compressed(f"{name}-held.npz", **transitions(model.replay_buffer))
    Path("held.json").write_text(json.dumps(held))


def write_folders():
    Path("maze.txt").write_text("S . .\n. # +\n")
    for out, run in RUNS.items():
        rl_agents.train(steps=100, out=out, **run)
    for name, experiment in COMPARE.items():
        rl_agents.compare(seeds=2, n_jobs=1, out=name, **experiment)
        Path(name, "curves.png").unlink()  # never read back
    Path("journals").mkdir()
    for name, experiment in JOURNALS_SINCE_0_4_0.items():
        with tempfile.TemporaryDirectory() as out:
            rl_agents.compare(steps=2, seeds=1, n_jobs=1, out=out, **experiment)
            shutil.copy(Path(out, "journal.jsonl"), f"journals/{name}.jsonl")


def write_texts():
    write_starter("homework", ["value_iteration", "q_learning", "learning"])
    Path("homework/autograder.zip").unlink()  # it carries its own copy of the library
    Path("map.txt").write_text(Map.read(PAINTED).text())
    for name, page in PAGES.items():
        page.write(Path(name), [], overwrite=False)


@contextlib.contextmanager
def stopping_at_checkpoint(seed, steps):
    save = RunFolder.save

    def save_and_stop(folder, model, progress):
        save(folder, model, progress)
        if (model.seed, model.num_timesteps) == (seed, steps):
            raise KeyboardInterrupt

    with patch.object(RunFolder, "save", save_and_stop), contextlib.suppress(KeyboardInterrupt):
        yield


def write_stopped_work():
    """Of a cross-check, seed 0's runs are finished, and seed 1's have each been stopped at a checkpoint."""
    start = PeriodicSaving.__init__
    every_20_steps = patch.object(PeriodicSaving, "__init__", lambda *given: start(*given, period=20))
    with every_20_steps, stopping_at_checkpoint(0, 60):
        rl_agents.compare(**UNFINISHED)

    def here(function, started, *arguments):
        with stopping_at_checkpoint(1, 50):
            return function(started, *arguments)
        return started

    def keep_the_last(folder, but_for=None, remove=RunFolder.remove_checkpoints):
        remove(folder, folder.progress()["steps_taken"])

    with (
        patch.object(whole_runs, "_in_new_process", here),
        patch.object(RunFolder, "remove_checkpoints", keep_the_last),
    ):
        for name, setup in CROSSCHECKS.items():
            head_to_head(setup(), CROSSCHECK_STEPS, name, seeds=2, episodes=2, checkpoint_minutes=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.chdir(folder):
            write_texts()
            write_models()
            write_folders()
            write_stopped_work()
        shutil.make_archive(sys.argv[1], "xztar", folder)
