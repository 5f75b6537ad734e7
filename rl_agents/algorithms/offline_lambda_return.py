"""The offline λ-return:  V(sₜ) ← V(sₜ) + α [Gₜ - V(sₜ)],  Gₜ = (1 - λ) [rₜ₊₁ + γ V(sₜ₊₁)] + λ [rₜ₊₁ + γ Gₜ₊₁]"""

from typing import Any

from rl_agents.algorithms.td import TD
from rl_agents.approximators.approximator import StateValues
from rl_agents.online.inputs import Choice
from rl_agents.online.loop import OnlineLearner
from rl_agents.online.trajectory import Trajectory


class OfflineLambdaReturn(TD):
    """The forward view of TD(λ). It waits for the episode's end, and takes all its returns from the same values."""

    def __init__(self, policy: Any, env: Any, *args: Any, lam: float = 0.8, **kwargs: Any) -> None:
        super().__init__(policy, env, *args, lam=lam, **kwargs)

    @staticmethod
    def rule(
        V: StateValues,
        env: int,
        origin: Choice,
        r: float,
        gamma: float,
        successor: Choice,
        done: bool,
        learner: OnlineLearner,
        memory: Trajectory,
        lam: float,
    ) -> float:
        memory.append(env, origin, r)
        if not done:
            return 0.0
        G = memory.reward[env]  # each reward makes way for its return
        last, delta = memory.length[env] - 1, 0.0
        G[last] = learner.target(r, gamma, successor)
        for t in range(last - 1, -1, -1):
            one_step = learner.target(G[t], learner.gamma, memory.choice(env, t + 1))
            G[t] = (1 - lam) * one_step + lam * (G[t] + learner.gamma * G[t + 1])
        for t in range(last + 1):
            s = memory.x[env, t]
            delta = V.move_toward(s, G[t], learner.step_size(V.function, s, 0))
        memory.clear(env)
        return delta

    def new_memory(self) -> Trajectory:
        return Trajectory.new(self.n_envs, self.policy.encoder, 1)
