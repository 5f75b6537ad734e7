"""The base class of the TD family: how it learns, in `learn` and by `update`, and what it saves."""

import dis
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import update_learning_rate

from rl_agents.approximators.error import DivergenceError
from rl_agents.approximators.network import MlpPolicy
from rl_agents.approximators.policy import ValuePolicy
from rl_agents.compiling.buffers import require_below
from rl_agents.online.assembling import AssemblingAgent
from rl_agents.online.exploring_starts import ExploringStarts, OwnStarts
from rl_agents.online.inputs import UNDECIDED, TargetInputs, Transition
from rl_agents.online.loop import OnlineLearner, run_online, run_online_alone
from rl_agents.online.recording import Recording
from rl_agents.schedules import PerStateVisit, PerVisit, Schedule
from rl_agents.stepping.placing import Placing
from rl_agents.stepping.positions import members_of
from rl_agents.stepping.world import NEVER, WHOLE_STEP, Episodes, View, World
from rl_agents.training.callbacks import Callbacks
from rl_agents.training.rule_agent import RuleAgent
from rl_agents.training.state import states_of
from rl_agents.training.step_recorder import Update
from rl_envs import action_index
from rl_envs.checks import number

_NOT_GIVEN = float("0")  # a 0 of its own. `lam=0` may come with any `traces`, as in a sweep over λ


class OnlineAgent(AssemblingAgent):
    """Learns from each transition. A subclass supplies one or both of two static methods:

    - `target`, what Q(s, a) should move towards. `TargetInputs` lists what it may ask for.
    - `rule`, which makes the whole update, from what `Transition` lists. By default it is one of `backups.py`.

    Any other parameter gets the agent's attribute or `State` of that name. The loop is `run_online`.

    :param policy: what is updated: "TabularPolicy", "LinearPolicy" or "MlpPolicy"
    :param learning_rate: α, as a number, a schedule or `PerVisit`; by default, one that suits the policy
    :param epsilon: the chance of a random action; by default it falls from 1 to 0.1 over half the run
    :param beta: softmax's inverse temperature, in place of `epsilon`
    :param initial_value: what all values start at
    :param n_steps: how many rewards a target sums before it bootstraps
    :param lam: λ, the decay of eligibility traces
    :param traces: "accumulating", "replacing", "clearing" (which also wipes the other actions') or "dutch"
    :param behaviour_policy: one to follow in place of the policy whose values are learned: an action or a row of
        probabilities for each observation, or a model, whose greedy policy is then meant
    :param exploring_starts: whether each episode begins in a random state of the table, with a random action
    :param kwargs: SB3's `policy_kwargs`, `stats_window_size`, `tensorboard_log`, `verbose`, `seed` and `device`
    """

    reports_updates = True
    _hooks: ClassVar[dict[str, type]] = {"target": TargetInputs, "rule": Transition}
    _learns_before_callbacks = True
    _refused_methods: ClassVar[dict[str, str]] = RuleAgent._refused_methods | {
        "update": "write the update as the static method `rule`",
        "train": "write the update as the static method `rule`",
        "_update_learning_rate": "give a schedule, or assign `learning_rate` from a callback",
        "policy._predict": "actions follow from the values, by epsilon or beta",
    }
    # During `learn`
    _learner_in_loop: OnlineLearner
    _recording: Recording | None = None
    _has_been_reset = False  # and has yet to get its exploring starts

    def __init__(
        self,
        policy: str | type[ValuePolicy],
        env: GymEnv | str | None,
        learning_rate: Schedule | PerVisit | None = None,
        gamma: float = 0.99,
        *,
        epsilon: Schedule | PerStateVisit | None = None,
        beta: Schedule | None = None,
        initial_value: float = 0.0,
        n_steps: int = 1,
        lam: float = _NOT_GIVEN,
        traces: str = "accumulating",
        behaviour_policy: Any = None,
        exploring_starts: bool = False,
        **kwargs: Any,
    ) -> None:
        self.gamma = gamma
        self.epsilon, self.beta = epsilon, beta
        self.initial_value = initial_value
        self.n_steps, self.lam, self.traces = n_steps, lam, traces
        self.behaviour_policy, self.exploring_starts = behaviour_policy, exploring_starts
        super().__init__(policy, env, learning_rate, **kwargs)
        if lam is _NOT_GIVEN:
            self._refuse("traces come with lam", traces="accumulating")

    # Learning

    def _make_loop(self, world: World) -> Callable[[], Any]:
        self._learner_in_loop = self._learner()._replace(starts=self._starts())
        self._refuse_idle_rule()
        if not (self.exploring_starts or self._learner_in_loop.needs_next_action()):
            self._forget_choices()  # or an exploring start's action would wait, to be taken in another state
        loop = run_online_alone if self.n_envs == 1 and self.policy.is_table else run_online
        return self._bind(loop, self._learner_in_loop, world, why_uncompiled=self.policy.why_uncompiled())

    def _refuse_idle_rule(self) -> None:
        if "rule" not in self._users_hooks():
            return
        loads = (step.argrepr for step in dis.get_instructions(self._own_rule()) if "LOAD" in step.opname)
        used = {name for load in loads for name in load.split(", ")}  # Python may pair two names
        if used.isdisjoint(["Q", "V", "learner", "memory", *states_of(type(self))]):
            raise TypeError(
                f"{type(self).__name__}.rule uses none of Q, V, learner, memory or a State, so it learns nothing: "
                "q is a copy, and the result is only δ. Call Q.move_toward(s, a, target, alpha), or write a `target`"
            )

    def _starts(self) -> OwnStarts | ExploringStarts:
        if not self.exploring_starts:
            return OwnStarts()
        return ExploringStarts(Placing.of(self._active_environments(), "exploring_starts"))

    def _follow_environments(self, will_simulate: bool = False, between_calls: bool = False) -> None:
        super()._follow_environments(will_simulate, between_calls)
        if self._has_been_reset and self.exploring_starts:  # the loop moves those that it resets itself
            environments = self._active_environments()
            self._starts().begin(self._learner(), environments.world, np.ones(self.n_envs, bool))
            self._last_obs, self._loop = environments.stepper.observations(), None
            self._bookmark.mark(environments, self._last_obs)
        self._has_been_reset = False

    def _loop_attributes(self) -> list[str]:
        return [*super()._loop_attributes(), "learns_greedy_policy", "memory"]

    def _rule_attributes(self) -> list[str]:
        return [name for name in super()._rule_attributes() if name != "memory"]

    def _begin_plain_step(self, callbacks: Callbacks) -> Episodes:
        if not (listeners := callbacks.update_listeners()):
            self._recording = None
            return super()._begin_plain_step(callbacks)

        def tell(update: Update) -> None:
            for listener in listeners:
                listener.on_update(update)

        name, rule = "V" if self.evaluates_policy else "Q", self.rule or self._default_rule()
        if self._recording is None or self._recording.learns_by is not rule:
            self._recording = Recording(self.n_envs, name, rule, self._note_on_update)
        environments, learner = self._active_environments(), self._learner_in_loop
        recording = self._recording.learner(learner, environments, self._last_obs, tell)
        return environments.step(partial(run_online, recording, environments.world), WHOLE_STEP)

    def _note_on_update(self) -> str:
        """For a `StepRecorder`: what the rule's line does not show."""
        return ""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_learner_in_loop"}

    def _check_what_was_learned(self) -> None:
        super()._check_what_was_learned()
        writes_weights = "rule" in self._users_hooks() and not isinstance(self.policy, MlpPolicy)
        if writes_weights and np.isnan(self.weights).any():
            raise DivergenceError("The values have become NaN: the learning rate is probably too large")

    def _steps_of_room(self) -> int:
        return NEVER if self.memory is None else self.memory.room()

    def _read_loop(self, plain: bool) -> None:
        if not plain:
            self._recording = None
        if self._loop and "optimizer" in vars(self.policy):
            rate = self._learner_in_loop.alpha.schedule.at(self._clock)
            update_learning_rate(self.policy.optimizer, float(rate))

    def _forget_episodes(self) -> None:
        self._recording, self._has_been_reset = None, True
        for env in range(self.n_envs):
            self._forget_episode(env)

    def _forget_episode(self, env: int) -> None:
        self._reset_episode_state(env)
        self._next_action[env] = UNDECIDED
        if self.memory is not None:
            self.memory.clear(env)

    def _forget_choices(self) -> None:
        self._next_action[:] = UNDECIDED

    @property
    def needs_next_action(self) -> bool:
        """Whether `update` needs `next_action`, as SARSA's does."""
        return self._learner().needs_next_action()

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
        for name, is_set in ("terminated", terminated), ("truncated", truncated):
            # For SARSA, a 0 or 1 is more likely the A' of (S, A, R, S', A').
            if np.asarray(is_set).dtype != bool and (is_set not in (0, 1) or self.needs_next_action):
                raise TypeError(
                    f"{name} must be True or False, not {is_set!r}. Give the next action as next_action="
                )
        (before, _), (after, _) = self._view_of(obs), self._view_of(next_obs)
        if len(before.x) != 1 or len(after.x) != 1:
            raise ValueError("update takes one transition, not a batch")
        a, r = self._legal_action(action, before), number("reward", reward)
        if self._last_obs is not None or self._bookmark.from_file:  # `learn` is in the middle of an episode
            if self._environments is None:
                self._abandon_episodes()
            elif self._has_episode_memory():
                raise ValueError(
                    "update cannot be called during learn, whose unfinished episode it would disturb"
                )
        learner, done, a_next = self._learner(), bool(terminated or truncated), UNDECIDED
        self._loop = None  # whose memory may just have been replaced
        learner = learner._replace(chance=self._chance.copy())  # `learn` may have chosen its next action
        b = self._chance_to_learn_from(learner, before, obs, a)
        if learner.needs_next_action():
            if next_action is None and not done:
                raise ValueError(f"{type(self).__name__} needs next_action, unless the episode ends")
            a_next = (
                learner.choose(after, 0) if next_action is None else self._legal_action(next_action, after)
            )
            if learner.follows_another and not terminated:
                learner.chance[0] = self._chance_to_learn_from(learner, after, next_obs, a_next)
        delta = learner.learn(learner.transition(0, before, a, b, r, after, bool(terminated), done, a_next))
        self._check_what_was_learned()
        return np.nan if delta is None else float(delta)

    def _has_episode_memory(self) -> bool:
        lasts_an_episode = any(state.per_episode for state in states_of(type(self)).values())
        return lasts_an_episode or (self.memory is not None and not self.memory_outlives_episodes)

    def _chance_to_learn_from(self, learner: OnlineLearner, view: View, observation: Any, a: int) -> float:
        b = self._chance_of(learner, view, observation, a)
        if not b and (self.evaluates_policy or self._weighs_steps()):
            raise ValueError(
                f"The policy that this {type(self).__name__} follows never takes action {a} there, so the step says "
                "nothing of its values. To learn from other actions, give the behaviour_policy that takes them"
            )
        return b

    def _chance_of(self, learner: OnlineLearner, view: View, observation: Any, a: int) -> float:
        return learner.behaviour.chance(learner.function, view, 0, a, self._clock)

    def _legal_action(self, action: Any, view: View) -> int:
        if isinstance(action, str):
            if not (members := members_of(self.env) if self.env else []):
                raise ValueError(
                    f"Without its environment the agent knows no names: give a number, not {action!r}"
                )
            action = action_index(members[0], action)
        a = self._interface.actions.encode(action)
        if view.legal.size and not view.legal[0, a]:
            raise ValueError(f"The action {action!r} is not legal there")
        return a

    def _record_training(self) -> None:
        alpha = self._step_size()
        if not (alpha.omega or alpha.by_horizon):
            self.logger.record("train/learning_rate", alpha.schedule.at(self._clock))
        if self.exploration_rate is not None:
            self.logger.record(
                "rollout/beta" if self._exploration_setting()[0] == "beta" else "rollout/exploration_rate",
                self.exploration_rate,
            )

    # Saving

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {
            "exploration_rate": self.exploration_rate,
            "next_action": self._next_action,
            "chance": self._chance,
            "horizon": self._horizon if self._steps_by_horizon else None,
            "memory_kind": self._memory_kind,
            "memory": None if self.memory is None else self.memory.snapshot(),
        }

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        self._saved_level = progress["exploration_rate"]
        self._steps_by_horizon = progress.get("horizon") is not None  # a run from 0.2.0 goes on as it began
        if self._steps_by_horizon:
            self._horizon[:] = [number("horizon", count, 1) for count in progress["horizon"]]
        if resume:
            self._next_action[:], self._chance[:] = progress["next_action"], progress.get("chance", 1.0)
            require_below(self._next_action - UNDECIDED, self._interface.n_actions + 1)
        same_memory = self.memory is not None and progress["memory_kind"] == self._memory_kind
        if same_memory and (resume or self.memory_outlives_episodes):
            self.memory = self.memory.restored(progress["memory"])
