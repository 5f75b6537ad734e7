"""Putting an `OnlineLearner` together: the backup, the memory and the step size that the settings ask for."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch

from rl_agents.approximators.error import DivergenceError
from rl_agents.approximators.network import MlpPolicy
from rl_agents.approximators.traces import DutchTraces
from rl_agents.compiling import stream_of
from rl_agents.online import backups, off_policy
from rl_agents.online.exploring_starts import OwnStarts
from rl_agents.online.following import FollowingAgent
from rl_agents.online.given_policy import Following
from rl_agents.online.importance import weighted_returns
from rl_agents.online.inputs import UNDECIDED
from rl_agents.online.loop import OnlineLearner
from rl_agents.online.step_sizes import StepSize, new_horizon
from rl_agents.online.trajectory import Trajectory
from rl_agents.online.window import EveryVisit, Window
from rl_agents.schedules import PerVisit, constant
from rl_agents.stepping.encoding import Encoder
from rl_agents.stepping.spaces import Numbering


class Memory(Protocol):
    """What a rule remembers in lists that grow: a `@jitable_methods` NamedTuple of arrays. Else use `State`."""

    def clear(self, env: int) -> None:
        """Forget that environment's unfinished episode."""

    def room(self) -> int:
        """For how many more vector steps. Compiled code cannot allocate, so it then stops for `with_room`."""

    def with_room(self) -> Self: ...

    def snapshot(self) -> dict[str, np.ndarray]: ...

    def restored(self, saved: dict[str, np.ndarray]) -> Self:
        """The arrays come from a file, so check each index."""


def no_target() -> float:
    raise TypeError("The rule uses the agent's target, but its class defines none")


class AssemblingAgent(FollowingAgent):
    # Whether α is the share of the way to a target. Beyond 2, each step then ends further off than it began.
    _moves_toward_targets: ClassVar[bool] = True
    _steps_by_horizon = True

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
        self._next_action, self._chance = np.full(self.n_envs, UNDECIDED), np.ones(self.n_envs)
        self._horizon = new_horizon()
        self.memory = self.new_memory()
        self._memory_kind = self._kind_of_memory()
        if isinstance(self.learning_rate, PerVisit):
            self._step_size()  # refuses if it cannot count visits
        self._guide(training=True)  # likewise
        return self.policy.encoder

    def _kind_of_memory(self) -> str:
        if self.lam:
            return f"{self.traces} traces"
        return f"{int(self.n_steps)} steps" + " with their chances" * (
            self._default_rule() is off_policy.n_step
        )

    def new_memory(self) -> Memory | None:
        """What the rule gets as `memory`: here traces, a window of steps, or nothing."""
        if self._own_rule():
            return None
        if self.lam:
            return self._new_traces()
        if self._default_rule() is off_policy.n_step:
            return Trajectory.new(self.n_envs, self.policy.encoder, self._n_outputs(), int(self.n_steps))
        if self.n_steps > 1:
            return Window.new(
                self.n_envs, self.policy.encoder, self._n_outputs(), int(self.n_steps), EveryVisit()
            )
        return None

    def _new_traces(self) -> Memory:
        traces = self.policy.new_traces(self.n_envs, self.traces in ("replacing", "clearing"))
        if self.traces != "dutch":
            return traces._replace(clearing=True) if self.traces == "clearing" else traces
        if isinstance(self.policy, MlpPolicy):
            raise ValueError('traces="dutch" need values that are linear in the weights: a table or features')
        return DutchTraces(traces, np.zeros((self.n_envs, self._n_outputs())))

    def _default_rule(self) -> Callable[..., float]:
        if self._weighs_steps():
            return off_policy.with_traces if self.lam else off_policy.n_step
        if self.lam:
            return backups.with_dutch_traces if self.traces == "dutch" else backups.with_traces
        return backups.n_step if self.n_steps > 1 else backups.one_step

    def _inputs_of_default_rule(self) -> dict[str, Any]:
        """Any that it takes besides `memory` and `lam`."""
        return {}

    def _refused_inputs(self) -> dict[str, str]:
        reason = "this agent learns action values, and only TD and MonteCarlo with a target_policy learn V"
        return dict.fromkeys(["V", "v", "v_next"], reason) | {
            "q_other_next": "only DoubleQLearning has two tables"
        }

    def _step_size(self) -> StepSize:
        rate = self._rate_setting()
        rate = self._default_learning_rate() if rate is None else rate
        if not isinstance(rate, PerVisit | None):
            return StepSize(self._curve("learning_rate", rate), 0.0, 0.0, self._horizon)
        if not self.policy.is_table:
            raise ValueError("learning_rate=PerVisit counts visits to table entries, so it needs a table")
        if rate is not None:
            return StepSize(constant(1.0), float(rate.omega), 0.0, self._horizon)
        # A backup that looks n steps ahead crosses the horizon up to n times as fast, unless it is cut short.
        fraction = max(1 - float(self.lam), 0.01) / int(self.n_steps)
        return StepSize(
            constant(1.0), 0.6 if fraction < 1 else 0.0, fraction, self._horizon, self._safe_share()
        )

    def _default_learning_rate(self) -> float | PerVisit | None:
        """None for a table's steps by the horizon."""
        rate = self.policy.default_learning_rate
        if rate is None:
            return None if self._steps_by_horizon else PerVisit(0.6)
        if isinstance(self.policy, MlpPolicy):
            rate *= max(1 - self.lam, 0.05)  # all its gradients overlap, so its trace sums about 1 / (1 - λ)
        return rate * self._safe_share()

    def _safe_share(self) -> float:
        return (1 / self._largest_ratio()) ** self._n_ratios() if self._weighs_steps() else 1.0

    def lr_schedule(self, progress_remaining: float) -> float:
        if callable(self.learning_rate):
            return super().lr_schedule(progress_remaining)
        return float(self._step_size().schedule.at(self._clock))

    def _check_rate(self) -> None:
        rate, is_a_share = self._rate_setting(), self._moves_toward_targets and self.policy.is_table
        if isinstance(rate, int | float) and rate > 2 and is_a_share and "rule" not in self._users_hooks():
            raise DivergenceError(
                f"With the learning rate {rate}, each step takes a table's value further from its target: "
                "at 1 it goes all the way"
            )

    def _check_optimizer(self) -> None:
        """π / b multiplies α, except in Monte Carlo's targets. What an optimizer remembers would escape it."""
        optimizer = vars(self.policy).get("optimizer")
        if optimizer is None or not self._weighs_steps() or self._default_rule() is weighted_returns:
            return
        if type(optimizer) is not torch.optim.SGD or any(each["momentum"] for each in optimizer.param_groups):
            raise ValueError(
                "With this behaviour_policy the optimizer must be SGD without momentum: steps are weighted by "
                "π / b, and others would carry each gradient on without its weight"
            )

    def _learner(self) -> OnlineLearner:
        self._check_settings()
        self._check_rate()
        self._check_optimizer()
        if self.policy.values(self._interface.new_view(1, False).x).shape[1] != self._n_outputs():
            raise ValueError(
                f"This {type(self).__name__}'s policy does not give {self._n_outputs()} value(s) for an observation: "
                "its last layer was replaced, or target_policy was set or cleared after the agent was made"
            )
        if self._memory_kind != self._kind_of_memory() and not self.memory_outlives_episodes:
            self.memory = self.new_memory()
            self._memory_kind = self._kind_of_memory()
        if self.memory is not None:
            self.memory = self.memory.with_room()
        refused = self._refused_inputs()
        if self.memory is None:
            refused["memory"] = "`new_memory` gives none"
        given = {"memory": self.memory, "lam": float(self.lam)} | self._inputs_of_default_rule()
        self._check_policies()
        behaviour = self._behaviour(training=True)
        if follows_another := self.behaviour_policy is not None and not self.evaluates_policy:
            behaviour = Following(self._table_to_follow(), behaviour)
        return OnlineLearner(
            rule=self._rule_from("rule", self._default_rule(), refused, **given),
            target_rule=self._rule_from("target", no_target, refused),
            function=self.policy.approximator(),
            behaviour=behaviour,
            starts=OwnStarts(),
            alpha=self._step_size(),
            gamma=float(self.gamma),
            learns_greedy_policy=bool(self.learns_greedy_policy),
            learns_state_values=self.evaluates_policy,
            follows_another=follows_another,
            next_action=self._next_action,
            chance=self._chance,
            scratch=np.zeros((4, self._n_outputs())),
            clock=self._clock,
            stream=stream_of(self._generator),
        )
