"""The plain loops of examples/by_hand are right, and the library's agents end with the same values.

An agent learns behind a `Recorder`, and the plain loop is then led through the same transitions. A second agent with
the same seed learns on the bare environment, where the compiled loop reads the table and never calls `step`.
"""

import contextlib
import copy
import importlib.util
import io
import math
import random
import re
import runpy
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch

from rl_agents import DQN, REINFORCE, SARSA, TD, ActorCritic, MonteCarlo, QLearning, planning
from rl_envs import MDP, MDPEnv
from tests.agents.support import one_state_env

FOLDER = Path(__file__).parents[2] / "examples" / "by_hand"
EPISODES, ALPHA, BETA, GAMMA = 60, 0.05, 0.02, 0.9


def example(name):
    spec = importlib.util.spec_from_file_location(name, FOLDER / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def random_table():
    """Episodes end in ordinary states, whose values show if they are wrongly counted. Next states repeat."""
    rng = np.random.default_rng(0)

    def outcomes():
        ends = (False, False, False, True)
        return [
            (p, int(rng.integers(5)), rng.normal(), end)
            for p, end in zip((0.4, 0.3, 0.15, 0.15), ends, strict=True)
        ]

    return {s: {a: outcomes() for a in range(3)} for s in range(5)}


def random_mdp(time_limit=6):
    return MDPEnv(MDP.from_table(random_table(), np.full(5, 0.2)), max_episode_steps=time_limit)


def grid_world(time_limit=12):
    return gym.make("RLCourse/GridWorld-v0", max_episode_steps=time_limit)


on_each_problem = pytest.mark.parametrize("make_env", [random_mdp, grid_world])


class Recorder(gym.Wrapper):
    """`events` has (None, what `reset` gave) and (an action, what `step` gave)."""

    def __init__(self, env):
        super().__init__(env)
        self.events = []

    def reset(self, **options):
        self.events.append((None, super().reset(**options)))
        return self.events[-1][1]

    def step(self, action):
        self.events.append((int(action), super().step(action)))
        return self.events[-1][1]


class Replay(gym.Env):
    """Plays a recording back, and stands in for a plain loop's random choices so that it follows."""

    def __init__(self, recorder):
        self.observation_space, self.action_space = recorder.observation_space, recorder.action_space
        self.events = deque(recorder.events)
        self.ends = set()

    def reset(self, *, seed=None, options=None):
        action, result = self.events.popleft()
        assert action is None
        return result

    def step(self, action):
        recorded, result = self.events.popleft()
        assert action == recorded
        _, _, terminated, truncated, _ = result
        if terminated or truncated:
            self.ends.add("terminated" if terminated else "truncated")
        return result

    @property
    def next_action(self):
        return self.events[0][0]

    def choice(self, n_actions, p):
        assert p[self.next_action] > 0
        return self.next_action

    def epsilon_greedy(self, q, epsilon):
        if self.next_action is None:  # SARSA's choice after an episode's last step, which no environment sees
            return q.argmax()
        assert epsilon > 0 or q[self.next_action] == pytest.approx(q.max(), abs=1e-12)
        return self.next_action

    def lead(self, name):
        module = example(name)
        module.rng, module.epsilon_greedy = self, self.epsilon_greedy
        return module


def train_twice(make_env, train):
    """The agents that `train` gives behind a recorder and on the bare environment, and the recording."""
    recorder = Recorder(make_env())
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        agents = train(recorder), train(make_env())
    assert "plain Python" not in printed.getvalue()
    assert "compiled loop on the environment's table" in printed.getvalue()
    return agents, Replay(recorder)


def train_tables(cls, make_env, **settings):
    def train(env):
        agent = cls("TabularPolicy", env, learning_rate=ALPHA, gamma=GAMMA, seed=0, verbose=1, **settings)
        return agent.learn(10**6, max_episodes=EPISODES)

    return train_twice(make_env, train)


def assert_same(values, by_hand):
    assert np.abs(by_hand).max() > 0.01
    np.testing.assert_allclose(values, by_hand, rtol=0, atol=1e-12)


# The same values as the library


@pytest.mark.parametrize("name", ["value_iteration", "policy_iteration"])
@pytest.mark.parametrize("gamma", [0, 0.95])
@pytest.mark.parametrize("problem", [None, "FrozenLake8x8-v1", "CliffWalking-v1", "RLCourse/GridWorld-v0"])
def test_planners(name, gamma, problem):
    P = gym.make(problem).unwrapped.P if problem else random_table()
    V = getattr(example(name), name)(P, gamma)
    if name == "policy_iteration":
        V, policy = V
        assert pytest.approx(planning.policy_evaluation(P, policy, gamma).V, abs=1e-8) == V
    for planner in getattr(planning, name), planning.solve:
        solution = planner(P, gamma)
        assert pytest.approx(solution.V, abs=solution.error_bound + 1e-8) == V


@on_each_problem
@pytest.mark.parametrize(
    ("name", "cls", "settings"), [("td", TD, {}), ("monte_carlo", MonteCarlo, {"first_visit": True})]
)
def test_evaluating_a_policy(make_env, name, cls, settings):
    n_states, n_actions = make_env().unwrapped.R.shape
    policy = np.ones((n_states, n_actions)) / (n_actions - 1)
    policy[range(n_states), -1 - np.arange(n_states) % 2] = 0  # an action that neither side may take
    agents, replay = train_tables(cls, make_env, target_policy=policy, **settings)
    V = getattr(replay.lead(name), name)(replay, policy, EPISODES, ALPHA, GAMMA)
    assert replay.ends == {"terminated", "truncated"}
    for agent in agents:
        assert_same(agent.v_table, V)


@on_each_problem
@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_q_learning(make_env, epsilon):
    agents, replay = train_tables(QLearning, make_env, epsilon=epsilon)
    Q = replay.lead("q_learning").q_learning(replay, EPISODES, ALPHA, GAMMA, epsilon)
    assert replay.ends == {"terminated", "truncated"}
    for agent in agents:
        assert_same(agent.q_table, Q)


# The action that SARSA bootstraps from at a time limit is never taken, so its value is known only if it is greedy.
@on_each_problem
@pytest.mark.parametrize(("epsilon", "time_limit"), [(0, 10), (0.5, 10**6)])
def test_sarsa(make_env, epsilon, time_limit):
    agents, replay = train_tables(SARSA, lambda: make_env(time_limit), epsilon=epsilon)
    Q = replay.lead("sarsa").sarsa(replay, EPISODES, ALPHA, GAMMA, epsilon)
    assert replay.ends == ({"terminated"} if epsilon else {"terminated", "truncated"})
    for agent in agents:
        assert_same(agent.q_table, Q)


def assert_same_policy_and_critic(name, agents, replay, beta):
    theta, V = getattr(replay.lead(name), name)(replay, EPISODES, ALPHA, beta, GAMMA)
    assert replay.ends == {"terminated", "truncated"}
    for agent in agents:
        assert_same(agent.preferences, theta)
        if beta:
            assert_same(agent.state_values(np.arange(len(V))), V)


@on_each_problem
def test_actor_critic(make_env):
    settings = {"n_steps": 1, "discount_gradient": True, "vf_coef": BETA / (2 * ALPHA)}
    assert_same_policy_and_critic("actor_critic", *train_tables(ActorCritic, make_env, **settings), BETA)


@on_each_problem
def test_reinforce_without_a_baseline(make_env):
    assert_same_policy_and_critic("reinforce", *train_tables(REINFORCE, make_env, baseline=False), beta=0)


@on_each_problem
def test_reinforce_with_a_baseline(make_env):
    agents, replay = train_tables(REINFORCE, make_env, vf_coef=BETA / (2 * ALPHA))
    assert_same_policy_and_critic("reinforce", agents, replay, BETA)


def spy_on_batches(agent):
    """A list that gains the rows (s, a, r, s') of each batch that the agent draws."""
    batches, sample = [], agent.replay_buffer.sample

    def spy(*arguments, **keywords):
        batch = sample(*arguments, **keywords)
        columns = batch.observations, batch.actions, batch.rewards, batch.next_observations
        batches.append(list(zip(*(column.flatten().tolist() for column in columns), strict=True)))
        return batch

    agent.replay_buffer.sample = spy
    return batches


@pytest.mark.usefixtures("plain_loops")
@on_each_problem
def test_dqn(make_env):
    steps, buffer_size, batch_size, warm_up, sync_every, alpha, epsilon = 150, 64, 16, 20, 25, 0.003, 0.8

    def new_agent(env):
        return DQN(
            "MlpPolicy",
            env,
            learning_rate=alpha,
            gamma=GAMMA,
            exploration_schedule=epsilon,
            buffer_size=buffer_size,
            batch_size=batch_size,
            learning_starts=warm_up,
            target_update_interval=sync_every,
            train_freq=1,
            max_grad_norm=math.inf,
            policy_kwargs={"net_arch": [16, 16]},
            seed=0,
            verbose=1,
            device="cpu",
        )

    agents, replay = train_twice(make_env, lambda env: new_agent(env).learn(steps))
    # A spy takes sampling out of the compiled loop, so it watches a third agent with the same seed.
    watched = new_agent(make_env())
    Q, batches = copy.deepcopy(watched.q_net.q_net), spy_on_batches(watched)
    watched.learn(steps)

    def same_batch(buffer, k):
        stored = {
            (s.argmax(), a, float(np.float32(r)), s_next.argmax()): i
            for i, (s, a, r, s_next, _) in enumerate(buffer)
        }
        assert k == len(batches[0])
        return [buffer[stored[row]] for row in batches.pop(0)]

    module = replay.lead("dqn")
    module.random = SimpleNamespace(choices=same_batch)
    module.BUFFER_SIZE, module.BATCH_SIZE = buffer_size, batch_size
    module.WARM_UP, module.SYNC_EVERY = warm_up, sync_every
    module.dqn(gym.wrappers.FlattenObservation(replay), Q, steps, alpha, GAMMA, epsilon)

    assert not batches
    assert replay.ends == {"terminated", "truncated"}
    for agent in agents:
        torch.testing.assert_close(agent.q_net.q_net.state_dict(), Q.state_dict(), rtol=0, atol=1e-5)


# Right by themselves

# Each script's answer, and room for the noise that its constant step size leaves.
PRINTED = {
    "value_iteration": ([0.812, 0.868, 0.918, 0, 0.762, 0, 0.660, 0, 0.705, 0.655, 0.611, 0.388], 1e-9),
    "policy_iteration": ([0.542026], 1e-9),
    "td": (np.arange(1, 6) / 6, 0.07),
    "monte_carlo": (np.arange(1, 6) / 6, 0.07),
    "sarsa": ([7, 5.27, 3, 6], 0.25),  # solves Q = R + γ T (0.8 max Q + 0.2 mean Q)
    "q_learning": ([7, 5.67, 3, 6.3], 1e-9),
    "reinforce": ([1, 0, 0, 0, 6.3], 0.15),
    "actor_critic": ([1, 0, 0, 0, 6.3], 0.15),
    "dqn": ([7, 5.67, 3, 6.3], 0.15),
}
each_script = pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda script: script.stem)


@each_script
def test_a_script_prints_the_known_answer(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    numbers = [float(number) for number in re.findall(r"-?[\d.]+", capsys.readouterr().out)]
    answer, tolerance = PRINTED[script.stem]
    assert numbers == pytest.approx(list(answer), abs=tolerance)


@each_script
def test_a_script_is_short_and_owes_the_agents_nothing(script):
    source = script.read_text("utf-8")
    assert len(source.splitlines()) <= 60
    assert "rl_agents" not in source


@pytest.mark.parametrize("name", ["td", "monte_carlo", "sarsa", "q_learning", "reinforce", "actor_critic"])
def test_a_time_limit_does_not_lower_the_value(name):
    learn, env = getattr(example(name), name), one_state_env()
    if name in ("td", "monte_carlo"):
        value = learn(env, np.ones((1, 1)), 500, alpha=0.1, gamma=0.9)
    elif name in ("sarsa", "q_learning"):
        value = learn(env, 500, alpha=0.1, gamma=0.9, epsilon=0.1)
    else:
        _, value = learn(env, 500, alpha=0.1, beta=0.1, gamma=0.9)
    assert value.item() == pytest.approx(10, abs=1e-3)


def test_planners_heed_the_end_of_taxis_episodes():
    taxi = gym.make("Taxi-v4").unwrapped
    by_values = example("value_iteration").value_iteration(taxi.P, 0.99)
    by_policies, _ = example("policy_iteration").policy_iteration(taxi.P, 0.99)
    assert np.array([by_values, by_policies]) @ taxi.initial_state_distrib == pytest.approx(6.3275, abs=1e-4)


def test_policy_iteration_keeps_an_action_that_another_beats_only_by_rounding():
    P = {0: {0: [(1, 0, 0.3, True)], 1: [(1, 0, 0.1 + 0.2, True)]}}
    assert example("policy_iteration").policy_iteration(P, 0.9)[1].tolist() == [0]


def test_planners_refuse_an_endless_reward():
    P = one_state_env().P
    with pytest.raises(RuntimeError, match="still change"):
        example("value_iteration").value_iteration(P, 1, max_sweeps=100)
    with pytest.raises(ValueError, match="below 1"):
        example("policy_iteration").policy_iteration(P, 1)


@pytest.mark.parametrize(
    ("name", "q", "chances"),
    [
        ("sarsa", np.array([1, 0, 1, 0]), [0.45, 0.05, 0.45, 0.05]),
        ("q_learning", np.array([1, 0, 1, 0]), [0.45, 0.05, 0.45, 0.05]),
        ("dqn", torch.tensor([0, 0, 1, 0]), [0.05, 0.05, 0.85, 0.05]),  # a network's outputs do not tie
    ],
)
def test_epsilon_greedy_explores_and_shares_ties(name, q, chances):
    module = example(name)
    module.random = random.Random(0)
    actions = [module.epsilon_greedy(q, 0.2) for _ in range(4000)]
    assert np.bincount(actions) / len(actions) == pytest.approx(chances, abs=0.03)


@pytest.mark.parametrize("name", ["reinforce", "actor_critic"])
def test_softmax_does_not_overflow(name):
    assert example(name).softmax(np.array([1000, 1000 + math.log(3)])) == pytest.approx([0.25, 0.75])
