"""Generated programs (an environment, overrides, and callbacks that meddle) give one result on every path.

With a single action, and a buffer of one step or one minibatch, no random number matters, so SB3 must agree too.
"""

import copy
import multiprocessing
from dataclasses import dataclass

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

import rl_agents
from rl_envs import MDP, MDPEnv
from tests.agents.support import Opaque, weights

STEPS = 120
NETWORK = {"policy_kwargs": {"net_arch": [8]}, "learning_rate": 0.01, "device": "cpu"}
REPLAY = {
    "buffer_size": 1,
    "batch_size": 2,
    "learning_starts": 3,
    "train_freq": 2,
    "target_update_interval": 7,
}
EPOCHS = {"n_steps": 6, "batch_size": 6, "n_epochs": 2, "clip_range_vf": 0.1}


def base(callback):
    return callback.training_env.envs[0].unwrapped


def first_layer(model):
    return next(model.policy.parameters())


def place(callback):
    base(callback).state = callback.locals["new_obs"][0] = 1


def shorten_episodes(callback):
    base(callback).time_limit = 2


def reseed(callback):
    base(callback).np_random = np.random.default_rng(callback.n_calls)


def patch_step(callback):
    env, step = base(callback), base(callback).step
    env.step = lambda action: (lambda s, r, *rest: (s, r + 1, *rest))(*step(action))


def assign_rate(callback):
    callback.model.lr_schedule = lambda _: 0.003


def send_weights(callback):
    ours, _theirs = multiprocessing.Pipe()
    ours.send(callback.model.policy.state_dict())


def replace_data(callback):
    for tensor in callback.model.policy.parameters():
        tensor.data = 0.5 * tensor.data


def shrink_in_place(callback):
    first_layer(callback.model).data.mul_(0.5)


def reload(callback):
    callback.model.set_parameters(copy.deepcopy(callback.model.get_parameters()))


def stop(callback):
    callback.go_on = callback.n_calls < STEPS * 3 // 4


def add_reward(callback):
    callback.locals["rewards"][:] += 2


def count_as_terminated(callback):
    callback.locals["infos"][0]["TimeLimit.truncated"] = False


def freeze(callback):
    first_layer(callback.model).requires_grad_(False)


def swap_optimizer(callback):
    policy = callback.model.policy
    policy.optimizer = torch.optim.SGD(policy.optimizer.param_groups[0]["params"], lr=1.0, momentum=0.5)


def clear_optimizer(callback):
    callback.model.policy.optimizer.state.clear()


def clip_harder(callback):
    callback.model.max_grad_norm = 0.01


def explore_less(callback):
    callback.model.epsilon = 1 / callback.n_calls


def discount_more(callback):
    callback.model.gamma = 0.5


ANY_AGENT = [place, shorten_episodes, reseed, patch_step, assign_rate, send_weights, replace_data]
ANY_AGENT += [shrink_in_place, reload, stop]
OF_NETWORKS = [add_reward, count_as_terminated, freeze, swap_optimizer, clear_optimizer, clip_harder]
OF_TABLES = [explore_less, discount_more]


def halving_rate(cls):
    class Mine(cls):
        def _update_learning_rate(self, optimizer):
            optimizer.param_groups[0]["lr"] = 0.02 / (1 + self.num_timesteps // 40)

    return Mine


def decaying_weights(cls):
    class Mine(cls):
        def train(self, *args, **kwargs):
            super().train(*args, **kwargs)
            first_layer(self).data.mul_(0.99)

    return Mine


def counting_infos(cls):
    class Mine(cls):
        def _update_info_buffer(self, infos, dones=None):
            super()._update_info_buffer([{"episode": {"r": 0.0, "l": self.num_timesteps}}], np.ones(1, bool))

    return Mine


@dataclass
class Program:
    mdp: MDP
    time_limit: int
    edits: dict
    overrides: list

    @classmethod
    def draw(cls, seed, n_actions, edits, overrides):
        rng = np.random.default_rng(seed)
        n = int(rng.integers(3, 7))
        T, R = rng.dirichlet(np.ones(n), (n, n_actions)), rng.integers(-4, 5, (n, n_actions)) / 4
        T[-1], R[-1] = np.eye(n)[-1], 0
        # In turn, so that a few programs hold every edit, and then some more at random.
        chosen = [edits[(3 * seed + k) % len(edits)] for k in range(3)] + [*rng.choice(edits, 3)]
        steps = rng.choice(np.arange(1, STEPS), len(chosen), replace=False).tolist()
        taken = [override for override in overrides if rng.random() < 0.25]
        return cls(
            MDP.from_arrays(T, R, 0), int(rng.integers(3, 9)), dict(zip(steps, chosen, strict=True)), taken
        )

    def run(self, make_agent, cls, plain, n_envs=1):
        def make_env():
            env = MDPEnv(self.mdp, max_episode_steps=self.time_limit)
            return Monitor(Opaque(env) if plain else env)

        for override in self.overrides:
            cls = override(cls)
        env, callback = DummyVecEnv([make_env] * n_envs), (Meddler if plain else ScheduledMeddler)(self.edits)
        agent = make_agent(cls, env)
        agent.learn(STEPS * n_envs, callback)
        return weights(agent), {
            "seen": callback.seen,
            "counts": (agent.num_timesteps, agent._n_updates, callback.n_calls),
            "recent": [(info["r"], info["l"]) for info in agent.ep_info_buffer],
            "monitors": [(m.get_episode_rewards(), m.get_episode_lengths(), m.total_steps) for m in env.envs],
            "environments": [(m.unwrapped.state, m.unwrapped.np_random.random()) for m in env.envs],
        }


class Meddler(BaseCallback):
    def __init__(self, edits):
        super().__init__()
        self.edits, self.seen, self.go_on = edits, [], True

    def _on_step(self):
        if self.n_calls in self.edits:
            step = [self.locals[name].tolist() for name in ("actions", "new_obs", "rewards", "dones")]
            model, ends = self.model, self.locals["infos"][0].get("terminal_observation")
            self.seen.append(
                (*step, ends, model._last_obs.tolist(), model.num_timesteps, len(model.ep_info_buffer))
            )
            self.edits[self.n_calls](self)
        return self.go_on


class ScheduledMeddler(Meddler):
    def steps_until_due(self):
        return min((step - self.n_calls for step in self.edits if step > self.n_calls), default=10**9)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("ours", "theirs", "settings"),
    [
        (rl_agents.DQN, sb3.DQN, REPLAY),
        (rl_agents.ActorCritic, sb3.A2C, {}),
        (rl_agents.PPO, sb3.PPO, EPOCHS),
    ],
)
def test_both_paths_agree_with_sb3(ours, theirs, settings, seed):
    program = Program.draw(seed, 1, ANY_AGENT + OF_NETWORKS, [halving_rate, decaying_weights, counting_infos])
    start = theirs("MlpPolicy", MDPEnv(program.mdp), seed=seed, **NETWORK).policy.state_dict()

    def make_agent(cls, env):
        agent = cls("MlpPolicy", env, seed=seed, **NETWORK, **settings)
        agent.policy.load_state_dict(start)
        return agent

    expected_weights, expected = program.run(make_agent, theirs, plain=True)
    for plain in False, True:
        learned, observed = program.run(make_agent, ours, plain)
        assert observed == expected
        assert learned == pytest.approx(expected_weights, abs=2e-4)


@pytest.mark.parametrize(
    "seed", [0, 2, 4, 6, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 3, 5, 7))]
)
@pytest.mark.parametrize(
    ("name", "policy", "settings", "edits"),
    [
        ("QLearning", "TabularPolicy", {}, OF_TABLES),
        ("SARSA", "TabularPolicy", {"lam": 0.7}, OF_TABLES),
        ("DynaQ", "TabularPolicy", {}, OF_TABLES),
        ("REINFORCE", "TabularPolicy", {}, [add_reward, discount_more]),
        ("ActorCritic", "MlpPolicy", NETWORK, OF_NETWORKS),
        ("PPO", "MlpPolicy", NETWORK | EPOCHS | {"batch_size": 4}, OF_NETWORKS),
        ("DQN", "MlpPolicy", NETWORK | {"learning_starts": 10}, OF_NETWORKS),
    ],
)
def test_the_compiled_path_is_the_plain_one(name, policy, settings, edits, seed):
    program = Program.draw(seed, 3, ANY_AGENT + edits, [counting_infos])

    def run(plain):
        def make_agent(cls, env):
            return cls(policy, env, seed=seed, **settings)

        learned, observed = program.run(make_agent, getattr(rl_agents, name), plain, n_envs=1 + seed % 2)
        return learned.tolist(), observed

    assert run(plain=False) == run(plain=True)
