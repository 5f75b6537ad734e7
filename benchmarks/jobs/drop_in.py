"""SB3 programs. Each takes the name of the library that it imports its algorithm from."""

from importlib import import_module
from pathlib import Path

import gymnasium as gym
import torch
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from benchmarks.jobs import users_code
from benchmarks.jobs.rejax import PPO_WORK

OTHER_NAMES = {("rl_agents", "A2C"): "ActorCritic", ("sb3_contrib", "PPO"): "MaskablePPO"}


def _model(library: str, name: str, env, policy: str = "MlpPolicy", **settings):
    if policy == "MlpPolicy":
        torch.set_num_threads(1)  # with small networks, SB3 is fastest so
    return getattr(import_module(library), OTHER_NAMES.get((library, name), name))(
        policy, env, seed=0, **settings
    )


def dqn(steps: int, library: str) -> None:
    _model(library, "DQN", "CartPole-v1").learn(steps)


def zoo_dqn(steps: int, library: str) -> None:
    settings = {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
    settings |= {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128}
    settings |= {"exploration_fraction": 0.16, "exploration_final_eps": 0.04}
    _model(library, "DQN", "CartPole-v1", policy_kwargs={"net_arch": [256, 256]}, **settings).learn(steps)


def a2c(steps: int, library: str) -> None:
    _model(library, "A2C", "CartPole-v1").learn(steps)


def ppo(steps: int, library: str) -> None:
    _model(library, "PPO", "CartPole-v1").learn(steps)


def pendulum(steps: int, library: str) -> None:
    n_envs, activation, settings = PPO_WORK["Pendulum-v1"]
    network = {"activation_fn": getattr(torch.nn, activation)}
    _model(library, "PPO", make_vec_env("Pendulum-v1", n_envs), policy_kwargs=network, **settings).learn(
        steps
    )


def own_environment(steps: int, library: str) -> None:
    _model(library, "PPO", gym.wrappers.TimeLimit(users_code.Pool(), users_code.DAY)).learn(steps)


def own_simulator(steps: int, library: str) -> None:
    from rl_envs import FunctionEnv

    functions, spaces = (users_code.fill, users_code.heat), (users_code.POOL, users_code.HEATER)
    _model(library, "PPO", FunctionEnv(*functions, *spaces, max_episode_steps=users_code.DAY)).learn(steps)


def with_callback(steps: int, library: str) -> None:
    class LogAngle(BaseCallback):
        def _on_step(self) -> bool:
            self.logger.record_mean("pole/angle", abs(self.locals["new_obs"][0, 2]))
            return True

    _model(library, "PPO", "CartPole-v1").learn(steps, LogAngle())


def own_extractor(steps: int, library: str) -> None:
    class Gated(BaseFeaturesExtractor):
        def __init__(self, space) -> None:
            super().__init__(space, 32)
            self.layers = torch.nn.Sequential(torch.nn.Linear(space.shape[0], 64), torch.nn.GLU())

        def forward(self, observations):
            return self.layers(observations)

    _model(library, "PPO", "CartPole-v1", policy_kwargs={"features_extractor_class": Gated}).learn(steps)


def masked(steps: int, library: str) -> None:
    _model(library, "PPO", users_code.shop(users_code.MaskedShop)).learn(steps)


def with_tooling(steps: int, library: str) -> None:
    env, other = (VecNormalize(make_vec_env("Acrobot-v1", n_envs)) for n_envs in (16, 1))
    callbacks = [EvalCallback(other, eval_freq=25_000 // 16), CheckpointCallback(25_000 // 16, "checkpoints")]
    settings = {"n_steps": 256, "gae_lambda": 0.94, "n_epochs": 4, "tensorboard_log": "logs"}
    _model(library, "PPO", env, **settings).learn(steps, callbacks)


def _atari(game: str, n_envs: int):
    import ale_py

    gym.register_envs(ale_py)
    return VecFrameStack(make_atari_env(f"{game}NoFrameskip-v4", n_envs, seed=0), 4)


def atari_ppo(steps: int, library: str) -> None:
    settings = {"n_steps": 128, "n_epochs": 4, "batch_size": 256, "clip_range": 0.1, "ent_coef": 0.01}
    _model(library, "PPO", _atari("Breakout", 8), "CnnPolicy", learning_rate=2.5e-4, **settings).learn(steps)


def atari_dqn(steps: int, library: str) -> None:
    """With a short warm-up, so that nearly all steps are like those of a long run."""
    settings = {"buffer_size": 100_000, "learning_starts": 400, "target_update_interval": 1000}
    _model(library, "DQN", _atari("Seaquest", 1), "CnnPolicy", exploration_final_eps=0.01, **settings).learn(
        steps
    )


def evaluate(_copies: int, env_id: str) -> None:
    from stable_baselines3 import DQN

    torch.set_num_threads(1)
    for file in Path("class").glob("*.zip"):
        print(evaluate_policy(DQN.load(file), make_vec_env(env_id, seed=0), 20))


def watch(steps: int, env_id: str) -> None:
    from PIL import Image
    from stable_baselines3 import DQN

    torch.set_num_threads(1)
    model, env = DQN.load("class/0.zip"), make_vec_env(env_id, seed=0)
    observation, frames = env.reset(), []
    for _ in range(steps):
        frames.append(Image.fromarray(env.render()).quantize(method=Image.Quantize.FASTOCTREE))
        observation = env.step(model.predict(observation, deterministic=True)[0])[0]
    frames[0].save("peer.gif", save_all=True, append_images=frames[1:], duration=20, loop=0, optimize=False)
