"""Thompson sampling:  A = argmaxₐ θ(a),  with each θ(a) drawn from the posterior of that arm's mean"""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.guides import Guide
from rl_agents.algorithms.sample_average import SampleAverage
from rl_agents.approximators.table import Table
from rl_agents.compiling import jitable, jitable_methods, square, stream_of, uniform
from rl_agents.online.settings import fixed
from rl_agents.schedules import Curve
from rl_agents.stepping.world import View
from rl_envs.checks import flag, number


@jitable
def draw_normal(stream: Any) -> float:
    """Box and Muller's method."""
    radius = math.sqrt(-2 * math.log(1 - uniform(stream)))
    return radius * math.cos(2 * math.pi * uniform(stream))


@jitable
def draw_gamma(shape: float, stream: Any) -> float:
    """Marsaglia and Tsang's method, for a shape of about 1 or more."""
    d = shape - 1 / 3
    while True:
        z = draw_normal(stream)
        root = 1 + z / math.sqrt(9 * d)
        v = root * root * root
        if v > 0 and math.log(1 - uniform(stream)) < z * z / 2 + d * (1 - v + math.log(v)):
            return d * v


@jitable_methods
class Posterior(NamedTuple):
    """Of each arm's mean, after N rewards that average Q."""

    is_beta: bool
    prior_mean: float
    prior_pulls: float  # that a normal prior is worth
    noise: float
    visits: np.ndarray
    draws: np.ndarray
    stream: tuple[int, int]

    def beta(self, Q: Any, N: Any) -> tuple[Any, Any]:
        return 1 + N * Q, 1 + N * (1 - Q)

    def normal(self, Q: Any, N: Any) -> tuple[Any, Any]:
        pulls = self.prior_pulls + N
        return (self.prior_pulls * self.prior_mean + N * Q) / pulls, self.noise / np.sqrt(pulls)

    def scores(self, approximator: Any, x: Any, level: Curve) -> np.ndarray:
        Q, N = approximator.values(x), self.visits[x]
        for a in range(len(Q)):
            if self.is_beta:
                wins, losses = self.beta(Q[a], N[a])
                if not min(wins, losses) > 0.5:
                    raise ValueError("With bernoulli=True, the values must lie between 0 and 1")
                won, lost = draw_gamma(wins, self.stream), draw_gamma(losses, self.stream)
                self.draws[a] = won / (won + lost)
            else:
                mean, deviation = self.normal(Q[a], N[a])
                self.draws[a] = mean + deviation * draw_normal(self.stream)
        return self.draws

    def for_rows(self, x: np.ndarray) -> "Posterior":
        return self._replace(visits=self.visits[x])


class ThompsonSampling(SampleAverage):
    """Pulls each arm with the chance that it is the best, given its rewards so far.

    :param noise: the standard deviation of an arm's rewards, which are taken to be normal
    :param prior_std: that of the prior over its mean, which is normal around `initial_value`
    :param bernoulli: whether rewards are 0 or 1 instead, with a uniform prior over each arm's chance
    """

    _fixed_settings = (
        SampleAverage._fixed_settings
        | fixed("it explores by drawing from its posterior", epsilon=None, beta=None)
        | fixed("the posterior needs the plain mean of the rewards", learning_rate=None)
    )

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        noise: float = 1.0,
        prior_std: float = 1.0,
        bernoulli: bool = False,
        **kwargs: Any,
    ) -> None:
        self.noise, self.prior_std, self.bernoulli = noise, prior_std, bernoulli
        super().__init__(policy, env, *args, **kwargs)

    @staticmethod
    def rule(Q: Table, s: int, a: int, r: float, alpha: float, bernoulli: bool) -> float:  # type: ignore[override]
        if bernoulli and not 0 <= r <= 1:
            raise ValueError("With bernoulli=True, rewards must lie between 0 and 1")
        return Q.move_toward(s, a, r, alpha)

    def _check_settings(self) -> None:
        super()._check_settings()
        for name in "noise", "prior_std":
            number(name, getattr(self, name), 1e-50, 1e50)
        if flag("bernoulli", self.bernoulli):
            self._refuse("that is for normal rewards", noise=1, prior_std=1, initial_value=0)

    def _exploration_setting(self) -> tuple[str, Any, float]:
        return "epsilon", 0.0, 1.0

    def _guide(self, training: bool) -> Guide:
        return self._posterior(self._generator if training else self._predict_generator)

    def _posterior(self, generator: np.random.Generator) -> Posterior:
        noise, draws = float(self.noise), np.zeros(self._n_outputs())
        prior = float(self.initial_value), square(noise / float(self.prior_std))
        return Posterior(bool(self.bernoulli), *prior, noise, self.visits, draws, stream_of(generator))

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        from scipy import stats

        posterior, Q, N = self._posterior(self._predict_generator), self.q_table[view.x], self.visits[view.x]
        family, (p, q) = (
            (stats.beta, posterior.beta(Q, N)) if self.bernoulli else (stats.norm, posterior.normal(Q, N))
        )
        if not self.bernoulli:
            q = np.maximum(q, 1e-8 * abs(p))  # or floats could not tell its quantiles apart
        chances = np.zeros(Q.shape)
        for row, legal in enumerate(view.legal if view.legal.size else np.ones(Q.shape, bool)):
            chances[row, legal] = chances_of_being_largest(family, p[row, legal], q[row, legal])
        return chances


def chances_of_being_largest(family: Any, *parameters: np.ndarray) -> np.ndarray:
    """P(a) = ∫ f_a(θ) Π F_b(θ) dθ over the other arms b.

    It is integrated between all the arms' quantiles, since an adaptive rule steps over a narrow posterior.
    """
    from scipy.special import ndtr

    quantiles = family.ppf(ndtr(np.linspace(-7, 7, 29))[:, None], *parameters)
    edges = np.unique(quantiles[quantiles >= quantiles[0].max()])
    half_widths, chances = np.diff(edges) / 2, np.zeros(quantiles.shape[1])
    for node, weight in zip(*np.polynomial.legendre.leggauss(8), strict=True):
        theta = (edges[:-1] + half_widths * (1 + node))[:, None]
        f, F = family.pdf(theta, *parameters), family.cdf(theta, *parameters)
        chances += (weight * half_widths * F.prod(axis=1)) @ (f / F)
    return chances / chances.sum()
