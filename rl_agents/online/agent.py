"""The base class of the TD family."""

import inspect
import warnings
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv

from rl_agents.acting import predicting
from rl_agents.acting.exploration import Exploration
from rl_agents.approximators.linear import LinearPolicy
from rl_agents.approximators.network import MlpPolicy
from rl_agents.approximators.policy import ValuePolicy
from rl_agents.approximators.table import TabularPolicy
from rl_agents.compiling import CompileError, bind, stream_of
from rl_agents.compiling.buffers import require_below
from rl_agents.online.backups import OneStep, Traced
from rl_agents.online.loop import UNDECIDED, Learner, run_online
from rl_agents.online.rule import rule_of
from rl_agents.online.window import EveryVisit, Window
from rl_agents.saving import MissingCode
from rl_agents.saving.settings import require_code
from rl_agents.schedules import Curve, Linear, PerVisit, Schedule, check_schedule, constant
from rl_agents.stepping.encoding import Encoder
from rl_agents.stepping.spaces import Numbering
from rl_agents.stepping.world import NEVER, View, World
from rl_agents.training.agent import Agent
from rl_envs.checks import number, one_of, whole_number

DEFAULT_EPSILON = Linear(1.0, 0.1, fraction=0.5)


class OnlineAgent(Agent):
    """Learns from each transition by moving a value towards a target. A subclass supplies that target.

    The step itself is `OneStep` in `backups.py`, which calls an approximator's `move_toward`.

    :param policy: what is updated: "TabularPolicy", "LinearPolicy" or "MlpPolicy"
    :param learning_rate: α, as a number, a schedule or `PerVisit`; by default, one that suits the policy
    :param epsilon: the chance of a random action; by default it falls from 1 to 0.1 over half the run
    :param beta: softmax's inverse temperature, in place of `epsilon`
    :param initial_value: what all values start at
    :param n_steps: how many rewards a target sums before it bootstraps
    :param lam: λ, the decay of eligibility traces
    :param traces: "accumulating" or "replacing"
    :param kwargs: SB3's `policy_kwargs`, `stats_window_size`, `tensorboard_log`, `verbose`, `seed` and `device`
    """

    policy: ValuePolicy
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "TabularPolicy": TabularPolicy,
        "LinearPolicy": LinearPolicy,
        "MlpPolicy": MlpPolicy,
        "MultiInputPolicy": MlpPolicy,
    }
    # Whether the target is the greedy policy's. n-step returns and traces then end where the agent explores.
    learns_greedy_policy: ClassVar[bool] = False
    _memory_outlives_episodes: ClassVar[bool] = False
    _learns_before_callbacks = True

    def __init__(
        self,
        policy: str | type[ValuePolicy],
        env: GymEnv | str | None,
        learning_rate: Schedule | PerVisit | None = None,
        gamma: float = 0.99,
        *,
        epsilon: Schedule | None = None,
        beta: Schedule | None = None,
        initial_value: float = 0.0,
        n_steps: int = 1,
        lam: float = 0.0,
        traces: str = "accumulating",
        **kwargs: Any,
    ) -> None:
        self.gamma = gamma
        self.epsilon, self.beta = epsilon, beta
        self.initial_value = initial_value
        self.n_steps, self.lam, self.traces = n_steps, lam, traces
        self._saved_level = 0.0
        super().__init__(policy, env, learning_rate, **kwargs)

    @staticmethod
    @abstractmethod
    def target(*args: Any, **kwargs: Any) -> float:
        """What Q(s, a) should move towards. The parameters' names say what the function gets:

        - `r`: the reward, or the discounted sum of n rewards
        - `gamma`: the discount of all that follows: γ, γⁿ, or 0 after termination
        - `q_next`: the values of the legal actions in the next state
        - `a_next`: the index in `q_next` of the action that the agent takes next
        - `pi_next`: the agent's probabilities of those actions
        - any other name: the agent's attribute of that name, a number
        """

    # Settings

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        number("initial_value", self.initial_value)
        one_of("traces", self.traces, ("accumulating", "replacing"))
        if whole_number("n_steps", self.n_steps) > 1 and self.lam:
            raise ValueError("n_steps and lam are two ways to look further ahead: give one of them, not both")
        number("lam", self.lam, 0, 1)
        if self.epsilon is not None and self.beta is not None:
            raise ValueError(
                "epsilon (ε-greedy) and beta (softmax) are two ways to explore: give one, not both"
            )
        check_schedule(*self._exploration_setting())
        if not isinstance(self.learning_rate, PerVisit | None):
            check_schedule("learning_rate", self.learning_rate)
        if Numbering.if_finite(self.action_space) is None:
            raise ValueError(
                f"{type(self).__name__} needs finitely many actions, not {self.action_space}: "
                "use ActorCritic or REINFORCE"
            )

    def _exploration_setting(self) -> tuple[str, Any, float]:
        if self.beta is not None:
            return "beta", self.beta, np.inf
        return "epsilon", DEFAULT_EPSILON if self.epsilon is None else self.epsilon, 1.0

    def _step_size(self) -> tuple[Curve, float]:
        """The learning rate's curve, and the exponent of its per-visit factor."""
        rate: Any = self._default_learning_rate() if self.learning_rate is None else self.learning_rate
        return (
            (constant(1.0), float(rate.omega))
            if isinstance(rate, PerVisit)
            else (self._curve("learning_rate", rate), 0.0)
        )

    def _default_learning_rate(self) -> Any:
        rate = self.policy.default_learning_rate
        # All of a network's gradients overlap, so its trace grows to about 1 / (1 - λ) of them.
        return rate * max(1 - self.lam, 0.05) if isinstance(self.policy, MlpPolicy) else rate

    def _rule_settings(self) -> tuple[float, ...]:
        names = self._rule_setting_names()
        if missing := [name for name in names if not hasattr(self, name)]:
            raise TypeError(
                f"{type(self).__name__}.target asks for {missing[0]!r}, which is none of r, gamma, q_next, a_next "
                "and pi_next, nor an attribute of the agent. Is it marked @staticmethod?"
            )
        values = {name: getattr(self, name) for name in names}
        return tuple(
            value if isinstance(value, int) else number(name, value) for name, value in values.items()
        )

    def _rule_setting_names(self) -> list[str]:
        return [] if isinstance(self.target, MissingCode) else rule_of(self.target).setting_names

    def _loop_attributes(self) -> list[str]:
        return [*super()._loop_attributes(), *self._rule_setting_names()]

    # The parts of the learner

    def _n_outputs(self) -> int:
        return Numbering(self.action_space).n

    def _build_policy(self) -> Encoder:
        self._check_settings()
        policy_class: Any = self.policy_class
        self.policy = policy_class(
            self.observation_space,
            self.action_space,
            self._n_outputs(),
            float(self.initial_value),
            **self.policy_kwargs,
        )
        self._next_action = np.full(self.n_envs, UNDECIDED)
        self._memory_kind, self._memory = self._kind_of_memory(), self._new_memory()
        if isinstance(self.learning_rate, PerVisit):
            self.policy.approximator(self.learning_rate.omega)  # refuses if it cannot count visits
        return self.policy.encoder

    def _kind_of_memory(self) -> str:
        return f"{self.traces} traces" if self.lam else f"{int(self.n_steps)} steps"

    def _new_memory(self) -> Any:
        """What the backup remembers between steps: traces, a window of steps, a model or nothing."""
        if self.lam:
            return self.policy.new_traces(self.n_envs, self.traces == "replacing")
        if self.n_steps > 1:
            return Window.new(
                self.n_envs, self.policy.encoder, self._n_outputs(), int(self.n_steps), EveryVisit()
            )
        return None

    def _backup(self) -> Any:
        if self._memory is None:
            return OneStep()
        return Traced(self._memory, float(self.lam)) if self.lam else self._memory

    def _behaviour(self, training: bool) -> Any:
        name, schedule, high = self._exploration_setting()
        if isinstance(schedule, MissingCode) and not training:
            schedule = self._saved_level
        scratch = np.zeros((3, self._interface.n_actions))
        return Exploration(self._curve(name, schedule, high), name == "beta", scratch)

    def _learner(self, clock: np.ndarray) -> Learner:
        self._check_settings()
        require_code(self.target)
        if self._memory_kind != self._kind_of_memory():
            self._memory_kind, self._memory = self._kind_of_memory(), self._new_memory()
        if self._memory is not None:
            self._memory = self._memory.with_room()
        learning_rate, omega = self._step_size()
        return Learner(
            rule=rule_of(self.target),
            settings=self._rule_settings(),
            approximator=self.policy.approximator(omega),
            behaviour=self._behaviour(training=True),
            backup=self._backup(),
            gamma=float(self.gamma),
            learning_rate=learning_rate,
            learns_greedy_policy=self.learns_greedy_policy,
            next_action=self._next_action,
            clock=clock,
            stream=stream_of(self._generator),
        )

    # Learning

    def _make_loop(self, world: World) -> Callable[[], Any]:
        learner = self._learner(world.clock)
        self._why_uncompiled = self.policy.why_uncompiled()
        if self._why_uncompiled is None:
            try:
                return bind(run_online, learner, world)
            except CompileError as error:
                if not learner.rule.is_users:
                    raise
                self._why_uncompiled = f"Numba cannot compile {type(self).__name__}.target: {error.cause}"
                warnings.warn(
                    f"{self._why_uncompiled}\nIt runs as plain Python, which is much slower.", stacklevel=4
                )
        return partial(run_online, learner, world)

    def _steps_of_room(self) -> int:
        return NEVER if self._memory is None else self._memory.room()

    def _forget_episodes(self) -> None:
        self._next_action[:] = UNDECIDED
        if self._memory is not None:
            for env in range(self.n_envs):
                self._memory.clear(env)

    def update(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        terminated: bool,
        truncated: bool = False,
        next_action: Any = None,
    ) -> float:
        """Learn from one transition as `learn` would, and return δ (0 while an n-step return is still waiting).

        Successive calls form an episode, until one is `terminated` or `truncated`. Schedules do not advance.
        """
        (before, _), (after, _) = self._view_of(obs), self._view_of(next_obs)
        if len(before.x) != 1 or len(after.x) != 1:
            raise ValueError("update takes one transition, not a batch")
        a, r = self._legal_action(action, before), number("reward", reward)
        if (
            self._last_obs is not None or self._bookmark.from_file
        ):  # `learn` stopped in the middle of an episode
            self._abandon_episodes()
        learner, done, a_next = self._learner(self._clock), bool(terminated or truncated), UNDECIDED
        if learner.rule.needs_action:
            if next_action is None and not done:
                raise ValueError(f"{type(self).__name__} needs next_action, unless the episode ends")
            a_next = learner.act(after, 0) if next_action is None else self._legal_action(next_action, after)
        return float(learner.learn(0, before, a, r, after, bool(terminated), done, a_next))

    def _legal_action(self, action: Any, view: View) -> int:
        a = self._interface.actions.encode(action)
        if view.legal.size and not view.legal[0, a]:
            raise ValueError(f"The action {action!r} is not legal there")
        return a

    def _record_training(self) -> None:
        learning_rate, omega = self._step_size()
        if not omega:
            self.logger.record("train/learning_rate", learning_rate.at(self._clock))
        if self.exploration_rate is not None:
            self.logger.record(
                "rollout/exploration_rate" if self.beta is None else "rollout/beta", self.exploration_rate
            )

    # Using what was learned

    @property
    def exploration_rate(self) -> float | None:
        """ε, or β, at this point of its schedule."""
        return float(self._behaviour(training=False).level.at(self._clock))

    @property
    def q_table(self) -> np.ndarray:
        """Q[observation, action]. With "TabularPolicy" this is the table itself, which may be written to."""
        return self._table()

    def _table(self) -> np.ndarray:
        if self._interface.observations is None:
            raise AttributeError(f"{self.observation_space} has no table: use action_values or state_values")
        return self.policy.table(self._interface.observations)

    @property
    def v_table(self) -> np.ndarray:
        """The value of each observation's best legal action."""
        legal = self._legal.table
        return (self.q_table if legal is None else predicting.masked(self.q_table, legal)).max(axis=1)

    def action_values(self, observation: Any) -> np.ndarray:
        """Q for one observation or a batch."""
        view, batched = self._view_of(observation)
        return self.policy.values(view.x)[slice(None) if batched else 0]

    def _state_values(self, view: View) -> np.ndarray:
        return predicting.masked(self.policy.values(view.x), view.legal).max(axis=1)

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        behaviour = self._behaviour(training=False)
        return predicting.action_probabilities(behaviour, self.policy.values(view.x), view, self._clock)

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        values = self.policy.values(view.x)
        if deterministic:
            return predicting.masked(values, view.legal).argmax(axis=1)
        u = self._predict_generator.random(len(values))
        return predicting.draw_actions(self._behaviour(training=False), values, view, self._clock, u)

    # Saving

    def _has_users_target(self) -> bool:
        return isinstance(self.target, MissingCode) or rule_of(self.target).is_users

    def _attributes_to_save(self) -> list[str]:
        return self._rule_setting_names() + ["target"] * self._has_users_target()

    def _restore_attribute(self, name: str, value: Any) -> None:
        if name != "target":
            super()._restore_attribute(name, value)
        elif not self._has_users_target() and (isinstance(value, MissingCode) or inspect.isfunction(value)):
            # Our class has opened a subclass's file. It can predict, but must not train by another rule.
            vars(self)["target"] = value

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {
            "exploration_rate": self.exploration_rate,
            "next_action": self._next_action,
            "memory_kind": self._memory_kind,
            "memory": None if self._memory is None else self._memory.snapshot(),
        }

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        self._saved_level = progress["exploration_rate"]
        if resume:
            self._next_action[:] = progress["next_action"]
            require_below(self._next_action - UNDECIDED, self._interface.n_actions + 1)
        same_memory = self._memory is not None and progress["memory_kind"] == self._memory_kind
        if same_memory and (resume or self._memory_outlives_episodes):
            self._memory = self._memory.restored(progress["memory"])
