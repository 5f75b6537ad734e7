"""All agents learn one random MDP with five actions and episodes of about fifty steps, on which the loops were tuned.
Tables see its 100, 1,000 or 10,000 states by number, so their loop can run on the MDP's table. The others see 100
states through a wrapper, and step the real environment, which is quick and so hides little: `LinearPolicy` has 2, 8 or
80 tilings over three axes, and networks two layers of 16, 64 or 208 units. Settings are the defaults, but for ε = 0.1,
PPO's rollouts of 64 steps, and DQN's replay of 1,000 steps with no warm-up.

The peer is SB3 where it has the algorithm. Otherwise it is the same rule written by hand in NumPy or torch, with the
same callbacks and `Monitor`s. The stock callbacks evaluate one episode and save a checkpoint every 20,000 steps for
tables, 4,000 for tiles and 400 for networks. The user's callback runs on every step, and reads episodes' returns from
`locals`. Batches hold 1,000 observations. Both sides flush what they `save` to the disk, which SB3 alone would not.
`grade` remembers the MDP's optimum, and its peer only evaluates the policy. Torch has one thread.
"""

import functools
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.sweep.timing import Race, Row, repeated


class Kind(NamedTuple):
    """What a policy sees, and how much it is asked to do."""

    looks: str
    sizes: tuple[int, int, int]
    callback_period: int
    time_limit: int = 50


KINDS = {
    "TabularPolicy": Kind("numbers", (100, 1000, 10_000), 20_000, time_limit=200),
    "LinearPolicy": Kind("points", (2, 8, 80), 4000),
    "MlpPolicy": Kind("points", (16, 64, 208), 400),
    "MultiInputPolicy": Kind("dictionaries", (16, 64, 208), 400),
}
# Each loop with each kind of policy that it is mostly used with. Other rules on the same loop take about as long.
PAIRS = {
    "QLearning": ("TabularPolicy", "MlpPolicy"),
    "SARSA": ("LinearPolicy",),
    "MonteCarlo": ("TabularPolicy",),
    "DynaQ": ("TabularPolicy",),
    "REINFORCE": ("TabularPolicy",),
    "ActorCritic": ("MlpPolicy",),
    "PPO": ("MlpPolicy",),
    "DQN": ("MlpPolicy", "MultiInputPolicy"),
}


class Pair:
    """One of our agents with one policy, and its peer."""

    def __init__(self, agent: str, policy: str) -> None:
        self.agent, self.policy, self.kind = agent, policy, KINDS[policy]
        self.has_network = policy not in ("TabularPolicy", "LinearPolicy")
        self.sb3_name = self.has_network and {"DQN": "DQN", "ActorCritic": "A2C", "PPO": "PPO"}.get(agent)
        self.beside = f"SB3's {self.sb3_name}" if self.sb3_name else "by hand"
        # The peer makes its first update after this many steps of each environment.
        whole_episodes = agent in ("MonteCarlo", "REINFORCE")
        self.rollout = (
            self.kind.time_limit if whole_episodes else {"DQN": 4, "ActorCritic": 5, "PPO": 64}.get(agent, 1)
        )
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)

    def env(self, size: int):
        from benchmarks.sweep.worlds import world

        n_states = size if self.policy == "TabularPolicy" else 100
        return world(n_states, self.kind.time_limit, self.kind.looks)

    def models(self, size: int, n_envs: int = 1, wrap=lambda env, side: env):
        from stable_baselines3.common.vec_env import DummyVecEnv

        import rl_agents

        def envs(side: str):
            return [wrap(self.env(size), side) for _ in range(n_envs)]

        def vector(side: str):
            members = envs(side)
            return DummyVecEnv([lambda env=env: env for env in members]) if n_envs > 1 else members[0]

        settings = {"seed": 0, "policy_kwargs": {}}
        if self.policy == "LinearPolicy":
            settings["policy_kwargs"]["features"] = rl_agents.TileCoding(size)
        elif self.policy in ("MlpPolicy", "MultiInputPolicy"):
            settings["policy_kwargs"]["net_arch"] = [size, size]
        if self.agent == "DQN":
            settings |= {"buffer_size": 1000, "learning_starts": 0}
            settings |= {"exploration_initial_eps": 0.1, "exploration_final_eps": 0.1}
        elif self.agent == "PPO":
            settings["n_steps"] = self.rollout
        elif self.agent not in ("REINFORCE", "ActorCritic"):
            settings["epsilon"] = 0.1
        ours = getattr(rl_agents, self.agent)(self.policy, vector("ours"), **settings)
        if not self.sb3_name:
            return ours, self._by_hand(size, envs("peer"))
        import stable_baselines3

        return ours, getattr(stable_baselines3, self.sb3_name)(self.policy, vector("peer"), **settings)

    def _by_hand(self, size: int, envs: list):
        from benchmarks.sweep import peer_by_hand as hand

        function = hand.Table
        if self.policy != "TabularPolicy":
            function = functools.partial(hand.Network, width=size)
        if self.policy == "LinearPolicy":
            function = functools.partial(hand.Tiles, n_tilings=size)
        return getattr(hand, self.agent)(function, envs)

    def learning(self, size: int, n_envs: int = 1, callback=lambda: None, least: int = 1, **kwargs) -> Race:
        def side(model):
            own = callback()
            return lambda steps: model.learn(steps, own, reset_num_timesteps=False)

        return Race(*map(side, self.models(size, n_envs, **kwargs)), max(least, n_envs * self.rollout))

    def with_stock_callbacks(self, size: int) -> Race:
        from stable_baselines3.common.callbacks import CallbackList, CheckpointCallback, EvalCallback
        from stable_baselines3.common.monitor import Monitor

        period = self.kind.callback_period

        def stock():
            evaluation = EvalCallback(Monitor(self.env(size)), n_eval_episodes=1, eval_freq=period, verbose=0)
            return CallbackList([evaluation, CheckpointCallback(period, tempfile.mkdtemp(dir=self.folder))])

        return self.learning(size, callback=stock, least=period)

    def with_users_callback(self, size: int) -> Race:
        from stable_baselines3.common.callbacks import BaseCallback
        from stable_baselines3.common.monitor import Monitor

        class SumReturns(BaseCallback):
            reads_locals, total = True, 0.0

            def _on_step(self) -> bool:
                if self.locals["dones"][0]:
                    self.total += self.locals["infos"][0]["episode"]["r"]
                return True

        # Agents add a Monitor by themselves.
        needs_monitor = [] if self.sb3_name else ["peer"]
        return self.learning(
            size, callback=SumReturns, wrap=lambda env, side: Monitor(env) if side in needs_monitor else env
        )

    def with_monitor_file(self, size: int) -> Race:
        from stable_baselines3.common.monitor import Monitor

        return self.learning(size, wrap=lambda env, side: Monitor(env, str(self.folder / side)))

    def with_unknown_wrapper(self, size: int) -> Race:
        import gymnasium as gym

        return self.learning(size, wrap=lambda env, side: gym.Wrapper(env))

    @functools.lru_cache(3)  # noqa: B019  (a pair lasts as long as its process)
    def trained(self, size: int):
        models = self.models(size)
        for model in models:
            model.learn(2 * self.kind.time_limit)
        return models

    def observations(self, size: int, states):
        import numpy as np

        from rl_agents.stepping.spaces import stack

        env = self.env(size)
        return stack(env.observation_space, [getattr(env, "observation", np.int64)(s) for s in states])

    def predicting(self, size: int, batched: bool) -> Race:
        observation = self.env(size).reset()[0]
        if batched:
            observation = self.observations(size, [s % 100 for s in range(1000)])
        ours, peer = (
            functools.partial(m.predict, observation, deterministic=True) for m in self.trained(size)
        )
        return Race(repeated(ours), repeated(peer))

    def saving(self, size: int) -> Race:
        ours, peer = self.trained(size)

        def save_to_disk() -> None:
            with open(self.folder / "peer.npz", "wb") as file:
                peer.save(file)
                file.flush()
                os.fsync(file.fileno())

        return Race(repeated(lambda: ours.save(self.folder / "ours.zip")), repeated(save_to_disk))

    def loading(self, size: int) -> Race:
        import numpy as np
        import torch

        (ours, peer), path = self.trained(size), self.folder / "peer.npz"
        ours.save(self.folder / "ours.zip")
        peer.save(path)
        load = peer.load if self.sb3_name else torch.load if self.has_network else lambda p: dict(np.load(p))
        return Race(repeated(lambda: ours.load(self.folder / "ours.zip")), repeated(lambda: load(path)))

    def grading(self, size: int) -> Race:
        import numpy as np
        import scipy.sparse
        from scipy.sparse.linalg import bicgstab

        from rl_agents import grade

        (ours, peer), env = self.trained(size), self.env(size)
        mdp = env.unwrapped.mdp
        T, states = mdp.sparse_T(), np.arange(mdp.n_states)

        def by_hand():
            actions = peer.predict(self.observations(size, states), deterministic=True)[0]
            system = scipy.sparse.eye_array(len(states)) - 0.99 * T[states * mdp.n_actions + actions]
            return mdp.initial @ bicgstab(system, mdp.R[states, actions], rtol=1e-8)[0]

        return Race(repeated(lambda: grade(ours, env)), repeated(by_hand))

    def rows(self):
        import torch

        torch.set_num_threads(1)

        def row(call: str, race, floor: str = "", beside: str = "", **kwargs) -> Row:
            floor = "" if self.sb3_name else floor
            work, beside = f"{self.agent}, {self.policy}", floor or beside or self.beside
            return Row(work, call, beside, functools.partial(race, **kwargs), self.kind.sizes, bool(floor))

        yield row("a step of `learn`", self.learning)
        yield row("with stock callbacks", self.with_stock_callbacks)
        yield row("with a user's callback", self.with_users_callback)
        yield row("with a `Monitor` file", self.with_monitor_file)
        if self.policy == "TabularPolicy":
            yield row("with an unknown wrapper", self.with_unknown_wrapper)
        yield row("with 8 environments", self.learning, n_envs=8)
        yield row("with 64 environments", self.learning, n_envs=64)
        arithmetic = "" if self.has_network else "unchecked NumPy"
        yield row("`predict`", self.predicting, arithmetic, batched=False)
        yield row("`predict`, a batch", self.predicting, arithmetic, batched=True)
        yield row("`save`", self.saving, "writing the weights")
        yield row("`load`", self.loading, "reading the weights")
        yield row("`grade`", self.grading, beside="`predict` and SciPy")


GROUPS = {
    f"{agent}-{policy}": lambda agent=agent, policy=policy: Pair(agent, policy).rows()
    for agent, policies in PAIRS.items()
    for policy in policies
}
