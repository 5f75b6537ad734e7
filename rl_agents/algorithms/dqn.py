"""DQN with SB3's keywords. Its rule is `rl_agents.replay.learner.DeepQ.update`."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.dqn.policies import CnnPolicy, DQNPolicy, MultiInputPolicy

from rl_agents.approximators.rows import RowEncoder
from rl_agents.compiling import Hook, stream_of
from rl_agents.online.predicting import masked
from rl_agents.replay import sb3_files
from rl_agents.replay.agent import ReplayAgent
from rl_agents.replay.dueling import make_dueling
from rl_agents.replay.learner import LOSS, N_UPDATES, DeepQ
from rl_agents.replay.memory import Batch, Reading
from rl_agents.replay.q_networks import QNetworks
from rl_agents.training.cadence import NEVER
from rl_agents.training.checks import flags, number, of_type
from rl_agents.training.pacing import LogInterval
from rl_agents.training.saving import MissingCode
from rl_agents.training.schedules import Curve, Linear, Schedule, check_schedule
from rl_agents.training.world import View

_LIVE_SETTINGS = (
    "tau max_grad_norm exploration_schedule prioritized_replay_beta batch_size train_freq gradient_steps "
    "learning_starts target_update_interval replay_buffer double_q lr_schedule _live_networks"
)
_ANNEALED_BETA = Linear(0.4, 1.0)


class DQN(ReplayAgent):
    """SB3's DQN: the same keywords, defaults and algorithm. The keywords after the `*` are additions.

    `exploration_schedule` is any schedule for ε, in place of the three `exploration_…` numbers.
    `replay=False` learns from each rollout once, as one batch; `target_network=False` bootstraps from the
    online network. `optimize_memory_usage` has no effect, since each frame is always stored once.
    """

    policy_aliases: ClassVar[dict[str, Any]] = {
        "MlpPolicy": DQNPolicy,
        "CnnPolicy": CnnPolicy,
        "MultiInputPolicy": MultiInputPolicy,
    }
    policy: DQNPolicy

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
        self.optimize_memory_usage, self.target_update_interval = (
            optimize_memory_usage,
            target_update_interval,
        )
        self.exploration_initial_eps, self.exploration_final_eps = (
            exploration_initial_eps,
            exploration_final_eps,
        )
        self.exploration_fraction, self.exploration_schedule = exploration_fraction, exploration_schedule
        self.prioritized_replay, self.prioritized_replay_alpha = prioritized_replay, prioritized_replay_alpha
        self.prioritized_replay_beta, self.prioritized_replay_eps = (
            prioritized_replay_beta,
            prioritized_replay_eps,
        )
        self.double_q, self.dueling, self.replay, self.target_network = (
            double_q,
            dueling,
            replay,
            target_network,
        )
        self.exploration_rate = 0.0
        self._networks: QNetworks | None = None
        self._report = np.array([0.0, math.nan])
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

    @property
    def q_net(self) -> Any:
        return self.policy.q_net

    @property
    def q_net_target(self) -> Any:
        return self.policy.q_net_target

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: LogInterval = 4,
        tb_log_name: str | None = "DQN",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        max_episodes: int | None = None,
    ) -> Self:
        if log_interval == 4 and not (
            callback or self.verbose or self.tensorboard_log or self._custom_logger
        ):
            log_interval = None  # nobody would read the logs
        options = log_interval, tb_log_name, reset_num_timesteps, progress_bar, max_episodes
        return super().learn(total_timesteps, callback, *options)

    def action_values(self, observation: Any) -> np.ndarray:
        """Q for one observation or a batch."""
        view, batched = self._view_of(observation)
        return self._current_networks().q_values(view.x)[slice(None) if batched else 0]

    def _state_values(self, view: View) -> np.ndarray:
        return self._legal_values(view).max(axis=1)

    def _legal_values(self, view: View) -> np.ndarray:
        return masked(self._current_networks().q_values(view.x), view.legal)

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

    # What `ReplayAgent` asks for

    def _build_policy(self) -> RowEncoder:
        if not isinstance(self.action_space, spaces.Discrete):
            raise ValueError(f"DQN needs a Discrete action space, not {self.action_space}")
        self._check_settings()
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

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        number("tau", self.tau, 0, 1)
        number("prioritized_replay_alpha", self.prioritized_replay_alpha, 0, 1)
        number("prioritized_replay_eps", self.prioritized_replay_eps, 0)
        flags(
            self,
            "double_q",
            "dueling",
            "prioritized_replay",
            "replay",
            "target_network",
            "optimize_memory_usage",
        )
        of_type("replay_buffer_class", self.replay_buffer_class, type | None, "a class")
        of_type("replay_buffer_kwargs", self.replay_buffer_kwargs, dict, "a dictionary")
        if self.max_grad_norm != math.inf:
            number("max_grad_norm", self.max_grad_norm, 0)
        check_schedule("learning_rate", self.learning_rate)
        check_schedule("exploration_schedule", self._epsilon(), 1)
        check_schedule("prioritized_replay_beta", self.prioritized_replay_beta, 1)

    def _epsilon(self) -> Schedule:
        if self.exploration_schedule is not None:
            return self.exploration_schedule
        start = number("exploration_initial_eps", self.exploration_initial_eps, 0, 1)
        end = number("exploration_final_eps", self.exploration_final_eps, 0, 1)
        fraction = number("exploration_fraction", self.exploration_fraction, 0)
        return Linear(start, end, fraction=fraction) if fraction else end

    def lr_schedule(self, progress_remaining: float) -> float:
        """For code that trains with torch. Our own schedules go by the steps taken."""
        if callable(self.learning_rate):
            return float(self.learning_rate(progress_remaining))
        return float(self._curve("learning_rate", self.learning_rate).at(self._clock()))

    def _steps_between_syncs(self) -> int:
        interval = min(number("target_update_interval", self.target_update_interval, 0), NEVER)
        return max(int(interval // self.n_envs), 1) if self.target_network else NEVER

    def _priority_settings(self) -> dict[str, float]:
        alpha = number("prioritized_replay_alpha", self.prioritized_replay_alpha, 0, 1)
        least_error = number("prioritized_replay_eps", self.prioritized_replay_eps, 1e-30)
        return {"alpha": alpha, "least_error": least_error} if self.prioritized_replay else {}

    def _current_networks(self, capacity: int = 0) -> QNetworks:
        networks = self._networks
        if networks is None or capacity > networks.capacity or not networks.serve(self.policy):
            networks = self._networks = QNetworks(self.policy, max(capacity, self.n_envs, 128))
        return networks

    def _live_setting_names(self) -> list[str]:
        return super()._live_setting_names() + _LIVE_SETTINGS.split()

    @property
    def _live_networks(self) -> QNetworks:
        return self._current_networks()

    def _make_learner(self, memory: Any, batch: Batch, errors: np.ndarray, clock: np.ndarray) -> DeepQ:
        self._check_settings()
        if self._running is None:
            self._networks = None  # the user may have changed the modules or the optimizer's settings
        networks, n_actions = self._current_networks(len(errors)), int(self.action_space.n)
        self._why_uncompiled = networks.why_torch and f"Torch runs the network, since {networks.why_torch}."
        buffer = self.replay_buffer
        rate = vars(self).get("lr_schedule", self.learning_rate)  # SB3's programs assign either
        self._epsilon_curve: Curve = self._curve("exploration_schedule", self._epsilon(), 1)
        return DeepQ(
            online=networks.online,
            target=networks.target if self.target_network else networks.online,
            memory=memory,
            batch=batch,
            s=batch.before.view(self._rows.dtype),
            s_next=batch.after.view(self._rows.dtype),
            errors=errors,
            reading=Reading(float(getattr(buffer, "gamma", self.gamma)), getattr(buffer, "n_steps", 1)),
            double=bool(self.double_q),
            dueling=networks.dueling,
            tau=float(self.tau),
            max_grad_norm=float(self.max_grad_norm),
            learning_rate=self._curve("learning_rate", rate),
            epsilon=self._epsilon_curve,
            beta=self._curve("prioritized_replay_beta", self.prioritized_replay_beta, 1),
            has_statistics=networks.has_statistics,
            sync_statistics=Hook(networks.sync_statistics),
            output_gradient=np.zeros((len(errors), n_actions + networks.dueling), np.float32),
            scratch=np.zeros((2, n_actions), np.float32),
            draws=np.zeros(self.n_envs),
            report=self._report,
            clock=clock,
            stream=stream_of(self._generator),
        )

    def _read_learner(self, record: bool) -> None:
        self._n_updates += int(self._report[N_UPDATES])
        self._report[N_UPDATES] = 0
        self.exploration_rate = float(self._epsilon_curve.at(self._clock()))
        if record:
            self._record_training()

    def _record_training(self) -> None:
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        if not math.isnan(self._report[LOSS]):
            self._update_learning_rate(self.policy.optimizer)
            self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
            self.logger.record("train/loss", self._report.item(LOSS))

    # Saving

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {"exploration_rate": self.exploration_rate}

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        self.exploration_rate = number("exploration_rate", progress["exploration_rate"], 0, 1)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_networks": None}

    @classmethod
    def _load_foreign(cls, *arguments: Any) -> Self:
        return sb3_files.load(cls, *arguments)
