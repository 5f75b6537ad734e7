"""Noting each update for a `StepRecorder`, while the agent's own learner and rule run as plain Python."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.exploration import Exploration
from rl_agents.acting.guides import FallingEpsilon, PlainValues
from rl_agents.acting.legal import legal_values
from rl_agents.approximators.table import Table
from rl_agents.online import backups, off_policy
from rl_agents.online.importance import weighted_returns
from rl_agents.online.inputs import Choice, Transition, greedy_chance
from rl_agents.online.learned_model import LearnedModel
from rl_agents.online.loop import OnlineLearner
from rl_agents.online.trajectory import Trajectory
from rl_agents.stepping.environments import Environments
from rl_agents.stepping.spaces import Numbering, unstack
from rl_agents.stepping.world import STEPS, View, World
from rl_agents.training.step_recorder import Update

_WITH_TRACES = backups.with_traces, backups.with_dutch_traces, off_policy.with_traces
_WHOLE_RETURNS = off_policy.n_step, weighted_returns


class _Waiting(NamedTuple):
    """A real step whose update has yet to come."""

    x: Any
    output: int
    fields: dict[str, Any]  # of its `Update`
    r: float
    end: dict[str, Any]  # the fields that say where it led


class Recording:
    """What outlasts a step: the steps that wait for n more, and how actions were chosen."""

    def __init__(self, n_envs: int, name: str, learns_by: Any, note: Callable[[], str]) -> None:
        self.name, self.learns_by, self.note = name, learns_by, note
        self.waiting: list[deque[_Waiting]] = [deque() for _ in range(n_envs)]
        self.explored: dict[int, bool] = {}

    def learner(
        self,
        learner: OnlineLearner,
        environments: Environments,
        observations: Any,
        tell: Callable[[Update], None],
    ) -> OnlineLearner:
        """`learner` for one step from these observations."""
        attributes = tuple(
            _WatchedModel(*each) if type(each) is LearnedModel else each for each in learner.rule.attributes
        )
        function, rule = _Watched(learner.function, self.name), learner.rule._replace(attributes=attributes)
        recording = _RecordingLearner(*learner._replace(function=function, rule=rule))
        recording.recording, recording.environments, recording.tell = self, environments, tell
        recording.observations = unstack(environments.env.observation_space, observations)
        recording.function.report_to(recording.note_move)
        return recording


class _Watched:
    """Stands for an approximator, and reports each `move_toward`."""

    report: Callable[..., None]

    def __init__(self, function: Any, name: str) -> None:
        self.inner, self.name = function, name
        if hasattr(function, "tables"):
            self.tables = tuple(map(_Watched, function.tables, "AB"))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def report_to(self, report: Callable[..., None]) -> None:
        for watched in self, *vars(self).get("tables", ()):
            watched.report = report

    def move_toward(self, x: Any, a: int, target: float, alpha: float) -> float:
        before = self.inner.value(x, a)
        delta = self.inner.move_toward(x, a, target, alpha)
        self.report(self, x, a, target, before, alpha)
        return delta


class _WatchedModel(LearnedModel):
    """Tells the learner when its latest target is a mean over several outcomes."""

    def expected_target(self, learner: Any, s: int, a: int) -> float:
        target, pair = super().expected_target(learner, s, a), self.pair_of(s, a)
        seen, k = [], self.newest[pair] - 1
        while k >= 0:
            seen += [k] * bool(self.times_seen[0, k])
            k = self.older[0, k] - 1
        if len(seen) > 1:
            reward = self.times_seen[0, seen] @ self.mean_reward[0, seen] / self.tries[pair]
            learner.last_mean = _Mean(target, reward, len(seen))
        return target


class _Mean(NamedTuple):
    target: float
    reward: float
    n_outcomes: int


class _RecordingLearner(OnlineLearner):
    function: Any
    recording: Recording
    environments: Environments
    observations: list[Any]
    last_target: tuple[float, float, float, Choice] | None  # with its r, γ and successor
    last_mean: _Mean | None = None
    tell: Callable[[Update], None]

    def random(self) -> float:
        self.u = super().random()
        return self.u

    def choose(self, view: View, env: int) -> int:
        a, behaviour = super().choose(view, env), self.behaviour
        if (
            isinstance(behaviour, Exploration)
            and isinstance(behaviour.guide, PlainValues | FallingEpsilon)
            and not behaviour.is_softmax
        ):
            self.recording.explored[env] = bool(self.u < behaviour.level.at(self.clock))
        else:
            self.recording.explored[env] = self._is_not_greedy(Choice(view.x[env], view.legal[env], a))
        return a

    def _is_not_greedy(self, choice: Choice) -> bool:
        """By the values themselves: Thompson sampling's options are random draws."""
        if not isinstance(self.behaviour, Exploration):
            return False
        q = legal_values(self.function.values(choice.x), choice.legal, self.behaviour.scratch[0])
        return greedy_chance(q, choice) == 0

    def observe(self, world: World, env: int) -> Transition:
        is_random_start = self.starts.explore() and world.t[env] == 0 and not self.learns_state_values
        explored, step = (
            bool(is_random_start) or self.recording.explored.get(env),
            super().observe(world, env),
        )
        stepper = self.environments.stepper
        reached = unstack(self.environments.env.observation_space, stepper.observations())[env]
        self.end = {
            "next_observation": _plain(stepper.infos[env].get("terminal_observation", reached)),
            "terminated": bool(step.terminated),
            "truncated": bool(step.done and not step.terminated),
        }
        fields = {
            "observation": _plain(self.observations[env]),
            "action": _plain(stepper.interface.actions.decode(step.a)),
            # An action may have been chosen before the recording began.
            "explored": self._is_not_greedy(step.origin()) if explored is None else explored,
        }
        self.recording.waiting[env].append(
            _Waiting(np.copy(step.s), step.origin().action, fields, step.r, self.end)
        )
        return step

    def target_from(self, function: Any, other: Any, r: float, gamma: float, successor: Choice) -> float:
        target = super().target_from(function, other, r, gamma, successor)
        self.last_target, self.last_mean = (target, r, gamma, successor), None
        return target

    def learn(self, step: Transition) -> Any:
        self.step, self.last_target, (x, _, a) = step, None, step.origin()
        before = self.function.value(x, a)
        has_traces = self.recording.learns_by in _WITH_TRACES
        alpha = step.alpha() if has_traces else None
        delta, waiting = super().learn(step), self.recording.waiting[step.env]
        if waiting and not self.waits():  # the rule has moved the weights in some other way
            if self.last_target and self.last_target[3] is not step.successor:
                self.last_target = None  # it was a planned step's
            target = (
                self.last_target[0] if self.last_target else before + (np.nan if delta is None else delta)
            )
            if has_traces and delta:  # then it is α times the trace
                alpha = (self.function.value(x, a) - before) / delta
            self.note_move(self.function, x, a, target, before, alpha)
        if step.done or not self.waits():
            waiting.clear()
        return delta

    def waits(self) -> bool:
        """Whether a step's update comes when its return is known."""
        return self.recording.learns_by is backups.n_step or self.has_trajectory()

    def has_trajectory(self) -> bool:
        return any(isinstance(each, Trajectory) for each in self.rule.attributes)

    def note_move(
        self, function: _Watched, x: Any, a: int, target: float, before: float, alpha: float | None
    ) -> None:
        step, rule = self.step, self.recording.learns_by
        made, r, gamma, successor = self.last_target or (None, step.r, step.gamma, step.successor)
        real = self._real_step(x, a)
        fields: dict[str, Any]
        if real is None:
            ends = {"next_observation": self._observation(successor.x), "terminated": gamma == 0 < self.gamma}
            action = _plain(self.environments.stepper.interface.actions.decode(a))
            fields = ends | {
                "observation": self._observation(x),
                "action": action,
                "explored": False,
                "truncated": False,
            }
            fields["note"] = "of an earlier step" if self.waits() else "planned"
            if (mean := self.last_mean) and mean.target == target:
                r, made, note = mean.reward, None, f"planned, the mean of {mean.n_outcomes} outcomes"
                fields |= {"next_observation": None, "terminated": False, "note": note}
        elif self.has_trajectory() and not (successor is step.successor and rule in _WHOLE_RETURNS):
            r, made, fields = real.r, None, real.fields | real.end  # its target is no one sum of rewards
        elif successor is not step.successor and not self.waits():  # its target came from a model
            r, made, fields = real.r, None, real.fields | self.end
        elif successor is step.successor:
            fields = real.fields | self.end
        else:  # its return was cut where the agent explored
            fields = real.fields | {
                "next_observation": _plain(self.observations[step.env]),
                "terminated": False,
                "truncated": False,
            }
        if made == target and not self.target_rule.function.is_users and (gamma or not self.waits()):
            fields |= {
                "discount": gamma or self.gamma,
                "next_value": float((target - r) / gamma) if gamma else 0.0,
            }
        if rule is off_policy.one_step:
            fields["note"] = f"α × ρ, with ρ = {step.pi() / step.b:.4g}"
        if rule in _WHOLE_RETURNS:
            fields["note"] = "weighted by π / b"
        if rule in _WITH_TRACES:
            fields["note"] = "δ also moves the values that have a trace"
        fields.setdefault("note", self.recording.note())
        self.tell(
            Update(
                reward=float(r),
                target=float(target),
                delta=float(target - before),
                before=float(before),
                after=float(function.value(x, a)),
                name=function.name,
                step_size=float(alpha) if alpha is not None and isinstance(function.inner, Table) else None,
                timestep=int(self.clock[STEPS]),
                env=step.env,
                **fields,
            )
        )

    def _real_step(self, x: Any, a: int) -> _Waiting | None:
        waiting = self.recording.waiting[self.step.env]
        for index, step in enumerate(waiting):
            if step.output == a and np.array_equal(step.x, x):
                del waiting[index]
                return step
        return None

    def _observation(self, x: Any) -> Any:
        encoder = self.environments.stepper.interface.encoder
        return _plain(encoder.decode(x) if isinstance(encoder, Numbering) else x)


def _plain(value: Any) -> Any:
    """A copy, with Python's numbers for NumPy's."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    return np.array(value) if np.ndim(value) else np.asarray(value).item()
