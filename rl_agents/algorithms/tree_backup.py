"""n-step tree backup:  Gₜ = rₜ₊₁ + γ Σₐ π(a | s') Q(s', a) + γ π(a' | s') [Gₜ₊₁ - Q(s', a')]"""

from typing import Any

from rl_agents.algorithms.expected_sarsa import ExpectedSARSA
from rl_agents.approximators.approximator import Approximator
from rl_agents.online.inputs import Choice
from rl_agents.online.loop import OnlineLearner
from rl_agents.online.trajectory import Trajectory


class TreeBackup(ExpectedSARSA):
    """Looks `n_steps` ahead, whichever policy acts, with no importance sampling: each action that was not taken
    counts by its value, and the one that was by what followed."""

    learns_off_policy = True

    def __init__(self, policy: Any, env: Any, *args: Any, n_steps: int = 4, **kwargs: Any) -> None:
        super().__init__(policy, env, *args, n_steps=n_steps, **kwargs)

    @staticmethod
    def rule(
        Q: Approximator,
        env: int,
        origin: Choice,
        r: float,
        gamma: float,
        successor: Choice,
        done: bool,
        learner: OnlineLearner,
        memory: Trajectory,
        n_steps: int,
    ) -> float:
        memory.append(env, origin, r)
        delta = 0.0
        while memory.length[env] >= (1 if done else n_steps):
            G = learner.target(r, gamma, successor)
            for k in range(memory.length[env] - 1, 0, -1):
                step = memory.choice(env, k)
                correction = learner.gamma * learner.own_chance(step) * (G - Q.value(step.x, step.action))
                G = learner.target(memory.reward[env, k - 1], learner.gamma, step) + correction
            s, _, a = memory.choice(env, 0)
            delta = Q.move_toward(s, a, G, learner.step_size(Q, s, a))
            memory.drop_oldest(env)
        return delta

    def new_memory(self) -> Trajectory:
        return Trajectory.new(self.n_envs, self.policy.encoder, self._n_outputs(), int(self.n_steps))
