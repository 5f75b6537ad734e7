"""Actor-critic:  θ ← θ + α Q(s, a) ∇ log π(a | s),  or the same with an advantage in place of Q

The critic learns by SARSA (for Q) or TD (for V). Advantages are  Aₜ = δₜ + γλ δₜ₊₁ + …  to the rollout's end.
"""

from typing import Any, NamedTuple

import torch

from rl_agents.algorithms.td import TD
from rl_agents.compiling import jitable, jitable_methods
from rl_agents.rollout.agent import RolloutAgent
from rl_agents.rollout.steps import Trajectory
from rl_agents.schedules import Schedule
from rl_agents.stepping.spaces import Numbering
from rl_envs.checks import flags, number, one_of, whole_number

MAX_ROLLOUT_STEPS = 1_000_000

td_target = jitable(TD.target)


@jitable_methods
class Critic(NamedTuple):
    lam: float
    of_actions: bool
    averages_steps: bool = True

    def assign_credit(self, steps: Trajectory) -> None:
        advantage = 0.0
        for t in range(len(steps.reward) - 1, -1, -1):
            # A critic of actions values the actions that were taken, which makes this SARSA's δ.
            next_value = steps.last_value[t] if steps.is_last[t] else steps.value[t + 1]
            delta = td_target(steps.reward[t], steps.gamma[t], next_value) - steps.value[t]
            advantage = delta + (0.0 if steps.is_last[t] else steps.gamma[t] * self.lam * advantage)
            steps.error[t] = advantage
            steps.weight[t] = steps.discount[t] * (steps.value[t] if self.of_actions else advantage)


class ActorCritic(RolloutAgent):
    """A policy that learns from a critic's judgement. With `critic="v"` and a network, this is SB3's A2C.

    :param critic: "v" for state values and advantages, "q" for action values
    :param n_steps: the steps of each environment between updates; by default 5 for "v", and for "q"
        1, or 16 with a network
    :param gae_lambda: λ; 1 gives n-step returns, and 0 the TD error
    :param discount_gradient: whether to weigh step t by γᵗ, as the discounted return's exact gradient does
    :param max_grad_norm: where a network's gradient is clipped; by default at 0.5
    """

    default_table_rate = 0.1
    default_network_rate = 7e-4
    default_max_grad_norm = 0.5

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: Schedule | None = None,
        n_steps: int | None = None,
        gamma: float = 0.99,
        gae_lambda: float = 1.0,
        ent_coef: float = 0.0,
        vf_coef: float = 0.5,
        max_grad_norm: float | None = None,
        rms_prop_eps: float = 1e-5,
        use_rms_prop: bool = True,
        *,
        critic: str = "v",
        normalize_advantage: bool = False,
        discount_gradient: bool = False,
        **kwargs: Any,
    ) -> None:
        self.critic, self.n_steps = critic, n_steps
        self.gamma, self.gae_lambda, self.discount_gradient = gamma, gae_lambda, discount_gradient
        self.ent_coef, self.vf_coef, self.max_grad_norm = ent_coef, vf_coef, max_grad_norm
        self.rms_prop_eps, self.use_rms_prop = rms_prop_eps, use_rms_prop
        self.normalize_advantage = normalize_advantage
        super().__init__(policy, env, learning_rate, **kwargs)

    def _check_settings(self) -> None:
        super()._check_settings()
        one_of("critic", self.critic, ("v", "q"))
        flags(self, "use_rms_prop")
        number("rms_prop_eps", self.rms_prop_eps, 0)
        number("gae_lambda", self.gae_lambda, 0, 1)
        if self.critic == "q" and Numbering.if_finite(self.action_space) is None:
            raise ValueError(
                f'critic="q" needs finitely many actions, not {self.action_space}: use critic="v"'
            )
        if self.normalize_advantage and self._rollout_length() * self.n_envs < 2:
            raise ValueError("normalize_advantage needs more than one step in a rollout: raise n_steps")

    def _rule(self) -> Critic:
        return Critic(float(self.gae_lambda), self._critic_sees_actions())

    def _critic_sees_actions(self) -> bool:
        return self.critic == "q"

    def _rollout_length(self) -> int:
        # Q has no baseline, and a network that follows single samples of it locks onto its first guess.
        default = 5 if self.critic == "v" else 16 if self._has_network() else 1
        return whole_number(
            "n_steps", default if self.n_steps is None else self.n_steps, high=MAX_ROLLOUT_STEPS
        )

    def _default_policy_kwargs(self) -> dict[str, Any]:
        if not self._has_network() or not self.use_rms_prop or "optimizer_class" in self.policy_kwargs:
            return {}
        return {
            "optimizer_class": torch.optim.RMSprop,
            "optimizer_kwargs": {"alpha": 0.99, "eps": self.rms_prop_eps},
        }
