"""The replay loop: act, store, and after each rollout learn from batches of what is stored."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.exploration import epsilon_greedy
from rl_agents.acting.legal import action_at, legal_values
from rl_agents.compiling import jitable_methods, uniform
from rl_agents.replay.memory import Step
from rl_agents.schedules import Curve
from rl_agents.stepping.world import ACT, STEPS, STORE, TRAIN, World

# The entries of `Rhythm.counts`.
STORED_STEPS, ROLLOUT_STEPS, ROLLOUT_EPISODES = range(3)


@jitable_methods
class Rhythm(NamedTuple):
    """When to learn. A rollout ends after so many vector steps or episodes, whichever come first."""

    rollout_steps: int
    rollout_episodes: int
    gradient_steps: int
    learning_starts: float
    steps_between_syncs: int
    counts: np.ndarray

    def rollout_is_over(self) -> bool:
        counts = self.counts
        return (
            counts[ROLLOUT_STEPS] >= self.rollout_steps or counts[ROLLOUT_EPISODES] >= self.rollout_episodes
        )

    def end_rollout(self, timesteps: int, n_envs: int) -> int:
        """Begin the next rollout, and return the number of updates that the last one earned."""
        n_updates = self.gradient_steps if self.gradient_steps >= 0 else self.counts[ROLLOUT_STEPS] * n_envs
        self.counts[ROLLOUT_STEPS] = self.counts[ROLLOUT_EPISODES] = 0
        return n_updates if timesteps > self.learning_starts else 0


@jitable_methods
class Explorer(NamedTuple):
    """ε-greedy in each environment. The network is asked only if one of them exploits."""

    epsilon: Curve
    draws: np.ndarray
    scratch: np.ndarray  # [2, n_actions]
    stream: tuple[int, int]

    def act(self, learner: Any, world: World, warming_up: bool) -> None:
        epsilon, exploits = 1.0 if warming_up else self.epsilon.at(world.clock), False
        for env in range(len(self.draws)):
            self.draws[env] = uniform(self.stream)
            exploits |= self.draws[env] >= epsilon
        q = learner.values(world.now.x) if exploits else self.scratch
        for env in range(len(self.draws)):
            legal = world.now.legal[env]
            options = legal_values(q[env if exploits else 0], legal, self.scratch[1])
            world.action[env] = action_at(epsilon_greedy(options, epsilon, self.draws[env]), legal)


def run_replay(learner: Any, explorer: Explorer, rhythm: Rhythm, step: Step, world: World) -> None:
    counts, n_envs = rhythm.counts, len(world.reward)
    while world.running():
        if world.includes(ACT):
            explorer.act(learner, world, world.clock[STEPS] < rhythm.learning_starts)
            world.step()
        if world.includes(STORE):
            learner.memory.add(step)
            counts[STORED_STEPS] += 1
            counts[ROLLOUT_STEPS] += 1
            for env in range(n_envs):
                counts[ROLLOUT_EPISODES] += world.done[env]
            if counts[STORED_STEPS] % rhythm.steps_between_syncs == 0:
                learner.sync_target()
        if world.includes(TRAIN) and rhythm.rollout_is_over():
            n_updates = rhythm.end_rollout(world.clock[STEPS], n_envs)
            if n_updates:
                learner.train(n_updates)
