"""The compiled twin of SB3's state-dependent noise, `use_sde` (Raffin et al., 2021):  a = μ(s) + z(s) Θ

z is the actor's last hidden layer. Each environment keeps its Θ for some steps, whose entries are drawn from N(0, σ²).
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from rl_agents.acting.distributions import Gaussian, Point, Stream
from rl_agents.compiling import copy_into, exp, jitable_methods, square


@jitable_methods
class StateNoise(NamedTuple):
    """The outputs are μ and then z, which gets no gradient. Θ and log σ are flat, with a row for each entry of z."""

    n_outputs: int
    theta: np.ndarray  # of each environment
    of_theta: Gaussian
    zeros: np.ndarray  # its means
    least_variance: float
    length: np.ndarray  # of the rollout so far
    period: int
    turn: np.ndarray  # the environment that draws next: they all do on each step, in order
    action: np.ndarray  # scratch
    terms: np.ndarray  # scratch

    @classmethod
    def over(cls, distribution: Any, n_actions: int, length: np.ndarray, period: int) -> Self:
        """Take over the noise of SB3's distribution, and leave it views, so that `predict` explores alike."""
        each, one = distribution.exploration_matrices, distribution.exploration_mat
        matrices = (each if len(each) == len(length) > 1 else one.expand(len(length), -1, -1)).detach()
        theta = np.array(matrices.numpy(), np.float32, order="C")
        distribution.exploration_matrices = views = torch.from_numpy(theta)
        distribution.exploration_mat = views[0]
        size, n_hidden = one.numel(), one.numel() // n_actions
        return cls(
            n_outputs=n_actions + n_hidden,
            theta=theta.reshape(len(length), size),
            of_theta=Gaussian(size, np.zeros(size)),
            zeros=np.zeros(size),
            least_variance=float(distribution.epsilon),
            length=length,
            period=period,
            turn=np.zeros(1, np.int64),
            action=np.zeros(n_actions),
            terms=np.zeros(n_hidden),
        )

    def draw(self, outputs: np.ndarray, log_std: np.ndarray, legal: np.ndarray, stream: Stream) -> np.ndarray:
        env, n = self.turn[0], len(self.action)
        self.turn[0] = (env + 1) % len(self.theta)
        if self.length[env] % self.period == 0:
            copy_into(self.theta, env, self.of_theta.draw(self.zeros, log_std, legal, stream))
        for k in range(n):
            self.action[k] = outputs[k]
            for h in range(len(self.terms)):
                self.action[k] += outputs[n + h] * np.float64(self.theta[env, h * n + k])
        return self.action

    def differentiate(self, at: Point, action: Any, weight: float, bonus: float) -> tuple[float, float]:
        """Each component is normal, with the variance Σ z² σ²."""
        n, log_prob, entropy = len(self.action), 0.0, 0.0
        for k in range(n):
            variance = self.least_variance
            for h in range(len(self.terms)):
                self.terms[h] = square(at.outputs[n + h] * exp(at.log_std[h * n + k]))
                variance += self.terms[h]
            noise = action[k] - at.outputs[k]
            surprise = square(noise) / variance
            at.gradient[k] += weight * noise / variance
            slope = (weight * (surprise - 1) + bonus) / variance
            for h in range(len(self.terms)):
                at.log_std_gradient[h * n + k] += slope * self.terms[h]
            log_width = 0.5 * math.log(2 * math.pi * variance)
            log_prob, entropy = log_prob - log_width - 0.5 * surprise, entropy + log_width + 0.5
        return log_prob, entropy
