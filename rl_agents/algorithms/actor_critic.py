"""Actor-critic:  θ ← θ + α Q(s, a) ∇ log π(a | s),  or the same with an advantage in place of Q

The critic learns by SARSA (for Q) or TD (for V). Advantages are  Aₜ = δₜ + γλ δₜ₊₁ + …  to the rollout's end.
"""

from typing import Any, Self

import torch
from stable_baselines3 import A2C

from rl_agents.rollout import sb3_files
from rl_agents.rollout.on_policy import MAX_ROLLOUT_STEPS, OnPolicyAgent
from rl_agents.schedules import Schedule
from rl_agents.stepping.encoding import Encoder
from rl_agents.stepping.spaces import Numbering
from rl_envs.checks import flags, number, one_of, whole_number

_OPTIMIZER_SETTINGS = "use_rms_prop", "rms_prop_eps"


class ActorCritic(OnPolicyAgent):
    """A policy that learns from a critic's judgement. With `critic="v"` and a network, this is SB3's A2C.

    :param critic: "v" for state values and advantages, "q" for action values
    :param critic_learning_rate: in place of `vf_coef`, the step size of a table's or a linear policy's critic
    :param n_steps: the steps of each environment between updates; by default 5 for "v", and for "q"
        16 with a network, else 8, or 1 if a `learning_rate` is given
    :param gae_lambda: λ; 1 gives n-step returns, and 0 the TD error
    :param discount_gradient: whether to weigh step t by γᵗ, as the discounted return's exact gradient does
    :param max_grad_norm: where a network's gradient is clipped; by default at 0.5
    :param joint_actions: whether one softmax covers all combinations of a MultiDiscrete or MultiBinary action,
        as it always does with `critic="q"`
    """

    default_network_rate = 7e-4
    default_max_grad_norm = 0.5

    @staticmethod
    def weight(q: float, advantage: float, discount: float, baseline: bool) -> float:
        return discount * (advantage if baseline else q)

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
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        *,
        critic: str = "v",
        critic_learning_rate: Schedule | None = None,
        normalize_advantage: bool = False,
        discount_gradient: bool = False,
        joint_actions: bool = False,
        **kwargs: Any,
    ) -> None:
        self.critic, self.critic_learning_rate, self.n_steps = critic, critic_learning_rate, n_steps
        self.gamma, self.gae_lambda, self.discount_gradient = gamma, gae_lambda, discount_gradient
        self.ent_coef, self.vf_coef, self.max_grad_norm = ent_coef, vf_coef, max_grad_norm
        self.rms_prop_eps, self.use_rms_prop = rms_prop_eps, use_rms_prop
        self.normalize_advantage, self.joint_actions = normalize_advantage, joint_actions
        self.use_sde, self.sde_sample_freq = use_sde, sde_sample_freq
        super().__init__(policy, env, learning_rate, **kwargs)

    def _build_policy(self) -> Encoder:
        if self._has_network() and not self._awaits_weights:  # code for A2C computes with these
            for name, default in (
                ("learning_rate", self.default_network_rate),
                ("n_steps", self._rollout_length()),
                ("max_grad_norm", self.default_max_grad_norm),
            ):
                if getattr(self, name) is None:
                    setattr(self, name, default)
        return super()._build_policy()

    def _check_settings(self) -> None:
        super()._check_settings()
        one_of("critic", self.critic, ("v", "q"))
        flags(self, "use_rms_prop")
        number("rms_prop_eps", self.rms_prop_eps, 0)
        if self.critic == "q" and Numbering.if_finite(self.action_space) is None:
            raise ValueError(
                f'critic="q" needs finitely many actions, not {self.action_space}: use critic="v"'
            )

    def _weight_settings(self) -> dict[str, Any]:
        return {"baseline": self.critic == "v" or self._is_scale_free()}

    def _critic_values_actions(self) -> bool:
        return self.critic == "q"

    def _rollout_length(self) -> int:
        # A network that follows single samples of Q locks onto its first guess. A table's default looks far
        # enough ahead to serve where states look alike.
        for_q = 16 if self._has_network() else 8 if self._is_scale_free() else 1
        default = 5 if self.critic == "v" else for_q
        return whole_number(
            "n_steps", default if self.n_steps is None else self.n_steps, high=MAX_ROLLOUT_STEPS
        )

    def _all_policy_kwargs(self) -> dict[str, Any]:
        given = super()._all_policy_kwargs()
        if not self._has_network() or not self.use_rms_prop or "optimizer_class" in given:
            return given
        options = {"alpha": 0.99, "eps": self.rms_prop_eps} | (given.get("optimizer_kwargs") or {})
        return given | {"optimizer_class": torch.optim.RMSprop, "optimizer_kwargs": options}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OPTIMIZER_SETTINGS and "_interface" in vars(self) and value != getattr(self, name):
            raise ValueError(
                f"{name} is read as the optimizer is made: now change or replace policy.optimizer"
            )
        super().__setattr__(name, value)

    @classmethod
    def load(cls, *arguments: Any, **kwargs: Any) -> Self:
        """The file holds the optimizer, so other settings for that are refused."""
        of_optimizer = {name: kwargs.pop(name) for name in _OPTIMIZER_SETTINGS if name in kwargs}
        model = super().load(*arguments, **kwargs)
        for name, value in of_optimizer.items():
            setattr(model, name, value)
        return model

    @classmethod
    def _load_foreign(cls, *arguments: Any) -> Self:
        return sb3_files.load(cls, A2C, *arguments)
