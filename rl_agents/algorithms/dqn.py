"""DQN: descend the Huber loss of  δ = target - Q(s, a)  over batches drawn from replay.

The loop is `run_replay` in replay/loop.py.
"""

from typing import Any

import numpy as np
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.dqn.policies import DQNPolicy

from rl_agents.compiling import jitable
from rl_agents.compiling.rules import Rule
from rl_agents.replay.agent import ReplayAgent
from rl_agents.schedules import Linear, Schedule

_ANNEALED_BETA = Linear(0.4, 1.0)


def dqn_target(r: float, gamma: float, q_next: np.ndarray) -> float:
    """r + γ maxₐ' Q_target(s', a')  (Mnih et al., 2015)"""
    return r + gamma * max(q_next)


def double_dqn_target(r: float, gamma: float, q_next: np.ndarray, q_online_next: np.ndarray) -> float:
    """r + γ Q_target(s', argmaxₐ' Q(s', a'))  (van Hasselt et al., 2016)"""
    return r + gamma * q_next[_argmax(q_online_next)]


@jitable
def _argmax(q: np.ndarray) -> int:
    best = 0
    for a in range(1, len(q)):  # `np.argmax` would make each process import Numba's linear algebra, and SciPy
        best = a if q[a] > q[best] else best
    return best


class DQN(ReplayAgent):
    """SB3's DQN: the same keywords, defaults and algorithm. The keywords after the `*` are additions.

    `exploration_schedule` is any schedule for ε, in place of the three `exploration_…` numbers.
    `replay=False` learns from each rollout once, as one batch; `target_network=False` bootstraps from the
    online network. `optimize_memory_usage` has no effect, since each frame is always stored once.
    """

    # A subclass's own, as a staticmethod. It may ask for the fields of `ReplayInputs`.
    target: Any = None

    def __init__(
        self,
        policy: str | type[DQNPolicy],
        env: GymEnv | str | None,
        learning_rate: Schedule = 1e-4,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 32,
        tau: float = 1.0,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 4,
        gradient_steps: int = 1,
        replay_buffer_class: type | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        target_update_interval: int = 10_000,
        exploration_fraction: float = 0.1,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        max_grad_norm: float = 10,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        _init_setup_model: bool = True,
        *,
        double_q: bool = False,
        dueling: bool = False,
        prioritized_replay: bool = False,
        prioritized_replay_alpha: float = 0.6,
        prioritized_replay_beta: Schedule = _ANNEALED_BETA,
        prioritized_replay_eps: float = 1e-6,
        exploration_schedule: Schedule | None = None,
        replay: bool = True,
        target_network: bool = True,
    ) -> None:
        self.buffer_size, self.learning_starts, self.batch_size = buffer_size, learning_starts, batch_size
        self.tau, self.gamma, self.n_steps, self.max_grad_norm = tau, gamma, n_steps, max_grad_norm
        self.train_freq, self.gradient_steps = train_freq, gradient_steps
        self.replay_buffer_class, self.replay_buffer_kwargs = replay_buffer_class, replay_buffer_kwargs or {}
        self.replay, self.optimize_memory_usage = replay, optimize_memory_usage
        self.target_network, self.target_update_interval = target_network, target_update_interval
        self.exploration_initial_eps = exploration_initial_eps
        self.exploration_final_eps = exploration_final_eps
        self.exploration_fraction, self.exploration_schedule = exploration_fraction, exploration_schedule
        self.prioritized_replay, self.prioritized_replay_alpha = prioritized_replay, prioritized_replay_alpha
        self.prioritized_replay_beta = prioritized_replay_beta
        self.prioritized_replay_eps = prioritized_replay_eps
        self.double_q, self.dueling = double_q, dueling
        super().__init__(
            policy,
            env,
            learning_rate,
            policy_kwargs=policy_kwargs,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            seed=seed,
            device=device,
            _init_setup_model=_init_setup_model,
        )

    def _target_rule(self, refused: dict[str, str]) -> Rule:
        rule = self._rule_from("target", double_dqn_target if self.double_q else dqn_target, refused)
        if self.double_q and self.target and not rule.function.asks_for("double_q"):
            raise ValueError(f"{type(self).__name__}.target replaces the target that double_q=True asks for")
        return rule
