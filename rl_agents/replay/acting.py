"""What an agent with SB3's `DQNPolicy` does without learning: it values actions, and picks them ε-greedily."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.dqn.policies import CnnPolicy, DQNPolicy, MultiInputPolicy

from rl_agents.acting.predicting import masked
from rl_agents.approximators.rows import RowEncoder
from rl_agents.networks.evaluator import rows_per_piece
from rl_agents.replay.dueling import make_dueling
from rl_agents.replay.q_networks import QNetworks
from rl_agents.saving import MissingCode
from rl_agents.schedules import Linear, Schedule
from rl_agents.stepping.world import View
from rl_agents.training.agent import Agent
from rl_envs.checks import number, of_type


class QAgent(Agent):
    policy_aliases: ClassVar[dict[str, Any]] = {
        "MlpPolicy": DQNPolicy,
        "CnnPolicy": CnnPolicy,
        "MultiInputPolicy": MultiInputPolicy,
    }
    policy: DQNPolicy
    action_space: spaces.Discrete
    dueling: bool
    exploration_schedule: Schedule | None
    exploration_initial_eps: float
    exploration_final_eps: float
    exploration_fraction: float

    exploration_rate = 0.0
    _networks: QNetworks | None = None

    @property
    def q_net(self) -> Any:
        return self.policy.q_net

    @property
    def q_net_target(self) -> Any:
        return self.policy.q_net_target

    def _epsilon(self) -> Schedule:
        if self.exploration_schedule is not None:
            return self.exploration_schedule
        start = number("exploration_initial_eps", self.exploration_initial_eps, 0, 1)
        end = number("exploration_final_eps", self.exploration_final_eps, 0, 1)
        fraction = number("exploration_fraction", self.exploration_fraction, 0)
        return Linear(start, end, fraction=fraction) if fraction else end

    def _build_policy(self) -> RowEncoder:
        if not isinstance(self.action_space, spaces.Discrete):
            raise ValueError(f"DQN needs a Discrete action space, not {self.action_space}")
        of_type("policy", self.policy_class, type, "a name such as 'MlpPolicy', or a class")
        encoder = RowEncoder(self.observation_space, normalize_images=True)
        self._rows = encoder.rows
        first_rate = 0.0 if isinstance(self.learning_rate, MissingCode) else self.lr_schedule(1.0)
        self.policy = self.policy_class(  # type: ignore[assignment]
            self.observation_space, self.action_space, lambda _: first_rate, **self.policy_kwargs
        )
        if self.dueling:
            make_dueling(self.policy)
        self.policy.to(self.device)
        return encoder

    def _current_networks(self, capacity: int = 0) -> QNetworks:
        networks = self._networks
        if networks is None or capacity > networks.capacity or not networks.serve(self.policy):
            networks = self._networks = QNetworks(
                self.policy, max(capacity, self.n_envs, rows_per_piece(self.q_net))
            )
        return networks

    # Predicting

    def action_values(self, observation: Any) -> np.ndarray:
        """Q for one observation or a batch."""
        view, batched = self._view_of(observation)
        return self._current_networks().q_values(view.x)[slice(None) if batched else 0]

    def _legal_values(self, view: View) -> np.ndarray:
        return masked(self._current_networks().q_values(view.x), view.legal)

    def _state_values(self, view: View) -> np.ndarray:
        return self._legal_values(view).max(axis=1)

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        actions = self._legal_values(view).argmax(axis=1)
        if not deterministic and self.exploration_rate:
            explores = self._predict_generator.random(len(actions)) < self.exploration_rate
            if explores.any():
                noise = self._predict_generator.random((len(actions), self.action_space.n))
                actions[explores] = masked(noise, view.legal).argmax(axis=1)[explores]
        return actions

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        q = self._legal_values(view)
        legal = q > -np.inf
        pi = self.exploration_rate * legal / legal.sum(axis=1, keepdims=True)
        pi[np.arange(len(q)), q.argmax(axis=1)] += 1 - self.exploration_rate
        return pi

    # Saving

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {"exploration_rate": self.exploration_rate}

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        self.exploration_rate = number("exploration_rate", progress["exploration_rate"], 0, 1)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_networks": None}
