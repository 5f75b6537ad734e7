"""The rules that no fast library has, through each interface. The floor is the plainest agent of the same family,
through the same interface. None of the problems was used in tuning an agent: `sailing` and `battery` of
`benchmarks/planning_problems.py` with 1,000 and 10,000 states, or 50 and 500 for the agents that solve for their
weights, and bandits of 100 and 1,000 arms. `compare` and `train` make whole runs of 20,000 steps, and grade them.
"""

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv

import rl_agents
from benchmarks import planning_problems
from benchmarks.sweep.specialists import STEP, learning
from benchmarks.sweep.timing import Race, Row, Side, repeated
from rl_envs import MDPEnv

RUN = 20_000
USUAL, SMALL, ARMS = (None, 1000, 10_000), (None, 50, 500), (None, 100, 1000)


@functools.cache
def _mdp(family: str, n_states: int):
    return getattr(planning_problems, family)(n_states)


def sailing(n_states: int) -> gym.Env:
    return MDPEnv(_mdp("sailing", n_states), max_episode_steps=1000)


def battery(n_states: int) -> gym.Env:
    return MDPEnv(_mdp("battery", n_states), max_episode_steps=1000)


def bandit(n_arms: int) -> gym.Env:
    return gym.make("RLCourse/Bandit-v0", n_arms=n_arms)


class Agent(NamedTuple):
    name: str
    settings: tuple[tuple[str, object], ...] = ()
    off_policy: bool = False

    def __str__(self) -> str:
        words = [f"{name}={value}" for name, value in self.settings] + ["off-policy"] * self.off_policy
        return ", ".join([self.name, *words])

    def keywords(self, env: gym.Env) -> dict:
        uniform = np.full((env.observation_space.n, env.action_space.n), 1 / env.action_space.n)
        return dict(self.settings) | ({"behaviour_policy": uniform} if self.off_policy else {})

    def make(self, env: gym.Env, instead=None):
        return getattr(rl_agents, self.name)("TabularPolicy", instead or env, seed=0, **self.keywords(env))


class Watcher(BaseCallback):
    def _on_step(self) -> bool:
        return True


def learn(agent: Agent, new_env: Callable[[], gym.Env]) -> Side:
    return learning(agent.make(new_env()))


def with_callback(agent: Agent, new_env: Callable[[], gym.Env]) -> Side:
    return learning(agent.make(new_env()), Watcher())


def with_eight(agent: Agent, new_env: Callable[[], gym.Env]) -> Side:
    return learning(agent.make(new_env(), DummyVecEnv([new_env] * 8)))


def save_and_load(agent: Agent, new_env: Callable[[], gym.Env]) -> Side:
    model, folder = agent.make(new_env()).learn(RUN), tempfile.TemporaryDirectory()

    def both() -> None:
        model.save(path := Path(folder.name, "model.zip"))
        model.load(path)

    return repeated(both)


def compare(agent: Agent, new_env: Callable[[], gym.Env]) -> Side:
    env = new_env()
    return repeated(
        lambda: rl_agents.compare(agent.name, env, RUN, seeds=4, progress=False, **agent.keywords(env))
    )


def train(agent: Agent, new_env: Callable[[], gym.Env]) -> Side:
    def run() -> None:
        env = new_env()
        rl_agents.grade(rl_agents.train(agent.name, env, RUN, progress=False, **agent.keywords(env)), env)

    return repeated(run)


# What is timed, the least number of units, and the rounds.
INTERFACES = {
    STEP: (learn, 2000, 3),
    "with a user's callback": (with_callback, 200, 3),
    "with 8 environments": (with_eight, 2000, 3),
    "`save` and `load`": (save_and_load, 1, 1),
    "`compare`, 4 seeds": (compare, 1, 0),
    "`train` and `grade`": (train, 1, 0),
}


def rows(floor: Agent, problem: Callable[[int], gym.Env], sizes: tuple, *agents: Agent) -> Iterator[Row]:
    def race(agent: Agent, interface: Callable[..., Side], least: int, size: int) -> Race:
        return Race(*(interface(each, functools.partial(problem, size)) for each in (agent, floor)), least)

    for agent in agents:
        for call, (interface, least, rounds) in INTERFACES.items():
            work = f"{agent}; {problem.__name__}, {sizes[1]:,}/{sizes[2]:,}"
            yield Row(
                work, call, str(floor), functools.partial(race, agent, interface, least), sizes, True, rounds
            )


def control() -> Iterator[Row]:
    yield from rows(
        Agent("QLearning"),
        sailing,
        USUAL,
        *map(Agent, ("TreeBackup", "DynaQPlus", "PrioritizedSweeping")),
        Agent("SARSA", (("lam", 0.9), ("traces", "dutch"))),
        Agent("SARSA", (("n_steps", 3),), off_policy=True),
        Agent("MonteCarlo", off_policy=True),
        Agent("MonteCarlo", (("exploring_starts", True),)),
    )


def prediction() -> Iterator[Row]:
    yield from rows(Agent("TD"), sailing, USUAL, *map(Agent, ("OfflineLambdaReturn", "TDC", "EmphaticTD")))
    yield from rows(Agent("TD"), sailing, SMALL, *map(Agent, ("LSTD", "BatchTD", "BatchMonteCarlo")))


def average() -> Iterator[Row]:
    yield from rows(
        Agent("QLearning"), battery, USUAL, Agent("DifferentialSARSA"), Agent("DifferentialQLearning")
    )
    yield from rows(Agent("ActorCritic"), battery, USUAL, Agent("DifferentialActorCritic"))


def bandits() -> Iterator[Row]:
    yield from rows(
        Agent("SampleAverage"), bandit, ARMS, *map(Agent, ("UCB", "ThompsonSampling", "GradientBandit"))
    )


GROUPS = {group.__name__: group for group in (control, prediction, average, bandits)}
