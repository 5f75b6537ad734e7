"""The bases of the relatives of TD whose theory holds only for values that are linear in the weights."""

from typing import ClassVar

from stable_baselines3.common.policies import BasePolicy

from rl_agents.algorithms.td import TD
from rl_agents.approximators.linear import LinearPolicy
from rl_agents.approximators.table import TabularPolicy
from rl_agents.online.settings import fixed
from rl_agents.stepping.encoding import Encoder

# A matrix then takes 32 MB.
MAX_SOLVED_WEIGHTS = 2048


class LinearTD(TD):
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "TabularPolicy": TabularPolicy,
        "LinearPolicy": LinearPolicy,
    }

    def _full_step(self) -> float:
        """The rate that takes a value all the way to its target, on a step with the largest π / b."""
        return 1 / (self.policy.squared_norm * self._largest_ratio())


class SolvingTD(LinearTD):
    """Takes no steps towards TD's fixed point A w = b, but solves for it, with sums over all that it has seen."""

    _fixed_settings = LinearTD._fixed_settings | fixed("it solves for its weights", learning_rate=None)

    def _check_rate(self) -> None:
        if self._rate_setting() is not None:
            raise ValueError(f"{type(self).__name__} takes no lr_schedule: it solves for its weights")

    def _build_policy(self) -> Encoder:
        encoder = super()._build_policy()
        if len(self.weights) > MAX_SOLVED_WEIGHTS:
            raise ValueError(
                f"{type(self).__name__} keeps a number for each pair of weights, so it takes at most "
                f"{MAX_SOLVED_WEIGHTS:,} states or features, not {len(self.weights):,}: use fewer, or TD"
            )
        return encoder

    def _record_training(self) -> None:
        """It has no rate to log."""
