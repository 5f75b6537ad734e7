"""Peers that do one thing very well, and the agents' remaining settings and interfaces. Where no environment is named,
it is the random MDP of `worlds.py`, and the agent is tabular Q-learning. The JAX peer is one jitted `lax.scan` over the
environment's table, with its random numbers drawn in bulk; both sides have α = 0.1 and ε = 0.1. Blackjack is dealt
for real, and played at random.
"""

import functools
import tempfile

import gymnasium as gym

import rl_agents
from benchmarks.sweep import agents
from benchmarks.sweep.timing import Race, Row, repeated

STEP, ONE_SIZE = "a step of `learn`", (None, "usual", None)
STATES = agents.KINDS["TabularPolicy"].sizes


def world(n_states: int, **kwargs) -> gym.Env:
    from benchmarks.sweep.worlds import world

    return world(n_states, 200, **kwargs)


def learning(model, callback=None, **kwargs):
    return lambda steps: model.learn(steps, callback, reset_num_timesteps=False, **kwargs)


def table(env, agent: str = "QLearning", **settings):
    return getattr(rl_agents, agent)("TabularPolicy", env, seed=0, **settings)


def by_hand(*envs: gym.Env):
    from benchmarks.sweep.peer_by_hand import QLearning, Table

    return QLearning(Table, envs)


def stepping(env: gym.Env):
    env.action_space.seed(0)
    actions = [env.action_space.sample().item() for _ in range(1000)]
    env.reset(seed=0)

    def side(steps: int) -> None:
        for step in range(steps):
            _, _, terminated, truncated, _ = env.step(actions[step % 1000])
            if terminated or truncated:
                env.reset()

    return side


def tables():
    from benchmarks.sweep import peer_jax

    def against_jax(make) -> Race:
        steps = 2_000_000
        scan = repeated(peer_jax.q_learning(make(), 200, steps, 0.1, 0.1, 0.99))
        ours = table(make(), learning_rate=0.1, epsilon=0.1)
        return Race(ours.learn, lambda count: scan(count // steps), steps)

    def lake() -> gym.Env:
        return gym.make("FrozenLake8x8-v1")

    def blackjack():
        return learning(table("Blackjack-v1", epsilon=1.0))

    yield Row("100/1k/10k states", STEP, "JAX", lambda n: against_jax(lambda: world(n)), STATES)
    yield Row("FrozenLake8x8", STEP, "JAX", lambda _: against_jax(lake), ONE_SIZE)
    yield Row(
        "FrozenLake8x8",
        STEP,
        "by hand",
        lambda _: Race(table(lake(), learning_rate=0.1, epsilon=0.1).learn, by_hand(lake()).learn, 20_000),
        ONE_SIZE,
    )
    alone = stepping(gym.make("Blackjack-v1"))
    yield Row("Blackjack", STEP, "`env.step`", lambda _: Race(blackjack(), alone), ONE_SIZE, floor=True)


def settings():
    def race(n_states: int, agent: str, options: dict) -> Race:
        return Race(
            learning(table(world(n_states), agent, **options)), learning(table(world(n_states), agent))
        )

    for agent, name, value in [
        ("QLearning", "lam", 0.9),
        ("SARSA", "lam", 0.9),
        ("SARSA", "n_steps", 8),
        ("SARSA", "beta", 2.0),
        ("MonteCarlo", "first_visit", True),
        ("ActorCritic", "critic", "q"),
    ]:
        own_race = functools.partial(race, agent=agent, options={name: value})
        yield Row(f"{agent}, `{name}={value!r}`", STEP, "its defaults", own_race, STATES, floor=True)


def interfaces():
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv

    class Decay(BaseCallback):
        reads_locals = True

        def _on_step(self) -> bool:
            self.model.epsilon = 0.1 + 1 / (self.n_calls + 1)
            return True

    class OwnRule(rl_agents.OnlineAgent):
        @staticmethod
        def target(r, gamma, q_next):
            return r + gamma * q_next.max()

    def many(n_envs: int) -> Race:
        ours = table(DummyVecEnv([lambda: world(1000)] * n_envs))
        return Race(learning(ours), learning(by_hand(*(world(1000) for _ in range(n_envs)))), 100 * n_envs)

    def short_run(steps: int) -> Race:
        return Race(
            repeated(lambda: table(world(1000)).learn(steps)),
            repeated(lambda: by_hand(world(1000)).learn(steps)),
        )

    def update(n_states: int) -> Race:
        ours, peer = table(world(n_states)), by_hand(world(n_states))
        return Race(
            repeated(lambda: ours.update(3, 1, 0.5, 4, False)),
            repeated(lambda: peer.update(3, 1, 0.5, 0.99, 4, False, [])),
        )

    def exploring(n_states: int) -> Race:
        ours, peer = table(world(n_states), epsilon=0.1).learn(10_000), by_hand(world(n_states))
        return Race(repeated(lambda: ours.predict(3)), repeated(lambda: peer.act(3)))

    def row(call: str, ours, peer=lambda n: learning(by_hand(world(n)))) -> Row:
        return Row("100/1k/10k states", call, "by hand", lambda n: Race(ours(n), peer(n)), STATES)

    yield row("with `EpisodeRecorder`", lambda n: learning(table(world(n)), rl_agents.EpisodeRecorder()))
    with tempfile.TemporaryDirectory() as folder:
        logging = lambda n: Race(  # noqa: E731
            learning(table(world(n), tensorboard_log=folder)), learning(by_hand(world(n))), 100_000
        )
        yield Row("100/1k/10k states", "with TensorBoard, in runs of 100k", "by hand", logging, STATES)
    yield row("with a user's rule", lambda n: learning(OwnRule("TabularPolicy", world(n), epsilon=0.1)))
    yield row(
        "with a callback that sets ε on every step",
        lambda n: learning(table(world(n)), Decay()),
        lambda n: learning(by_hand(Monitor(world(n))), Decay()),
    )
    yield Row("100/1k/10k environments, 100 steps each", STEP, "by hand", many, (100, 1000, 10_000), rounds=1)
    yield Row("1k/10k/100k steps", "a new agent and `learn`", "by hand", short_run, (1000, 10_000, 100_000))
    yield Row("100/1k/10k states", "`update`", "unchecked NumPy", update, STATES, floor=True)
    yield Row("100/1k/10k states", "`predict`, exploring", "unchecked NumPy", exploring, STATES, floor=True)


def approximation():
    import numpy as np
    import torch
    from stable_baselines3 import A2C

    from benchmarks.sweep import peer_by_hand

    torch.set_num_threads(1)

    def linear(env, features, **settings):
        return learning(
            rl_agents.SARSA("LinearPolicy", env, policy_kwargs={"features": features}, **settings)
        )

    def dense(count: int, kind: str) -> Race:
        """`count` features along each axis."""
        corners = np.indices([count] * 3).reshape(3, -1).T.astype(float)
        waves, centers = np.pi * corners, (corners / (count - 1)).T.copy()
        ours, function = {
            "Fourier": (rl_agents.Fourier(count - 1), lambda x: np.cos(waves.dot(x))),
            "RadialBasis": (
                rl_agents.RadialBasis(count),
                lambda x: np.exp(-8 * ((centers - x[:, None]) ** 2).sum(0)),
            ),
            "a user's": (None, lambda x: np.tanh(corners.dot(x))),
        }[kind]
        peer = peer_by_hand.SARSA(
            functools.partial(peer_by_hand.Features, function=function), [world(100, kind="points")]
        )
        return Race(linear(world(100, kind="points"), ours or function, epsilon=0.1), learning(peer))

    def one_hot(n_states: int) -> Race:
        peer = peer_by_hand.QLearning(functools.partial(peer_by_hand.Network, width=64), [world(n_states)])
        return Race(learning(rl_agents.QLearning("MlpPolicy", world(n_states), epsilon=0.1)), learning(peer))

    def actor_critic(width: int, env_id: str) -> Race:
        options = {"seed": 0, "policy_kwargs": {"net_arch": [width, width]}}
        return Race(
            *(learning(cls("MlpPolicy", env_id, **options)) for cls in (rl_agents.ActorCritic, A2C)), 5
        )

    for kind in "Fourier", "RadialBasis", "a user's":
        yield Row(
            f"SARSA, 8/64/729 {kind} features",
            STEP,
            "by hand",
            functools.partial(dense, kind=kind),
            (2, 4, 9),
        )
    yield Row("QLearning, MlpPolicy, 100/1k/10k states one-hot", STEP, "by hand", one_hot, STATES)
    for env_id in "CartPole-v1", "Pendulum-v1":
        race = functools.partial(actor_critic, env_id=env_id)
        yield Row(f"ActorCritic, {env_id}, 16/64/208 units", STEP, "SB3's A2C", race, (16, 64, 208))


GROUPS = {group.__name__: group for group in (tables, settings, interfaces, approximation)}
