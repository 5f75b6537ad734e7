"""Episodes that are written before they are played, so that each mistake shows whatever actions are taken."""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_agents.homework.answers import Wanted
from rl_agents.homework.calling import Caller
from rl_agents.homework.exercises.diagnosis import Case, Entry, Mistakes, diagnose
from rl_agents.homework.report import Failure, Report
from rl_agents.homework.student_env import Outcome, check_turn

_SHOWN_STEPS = 8
# The flags (terminated, truncated) of an episode's last step.
END, LIMIT, BOTH = (True, False), (False, True), (True, True)


class Episode(NamedTuple):
    states: list[int]
    rewards: list[float]
    flags: tuple[bool, bool]


class Step(NamedTuple):
    s: int
    a: int
    r: float
    s_next: int
    terminated: bool
    truncated: bool

    @property
    def is_last(self) -> bool:
        return self.terminated or self.truncated

    def __str__(self) -> str:
        flags = ", terminated" * self.terminated + ", truncated" * self.truncated
        return f"state {self.s}, action {self.a} → reward {self.r:g}, state {self.s_next}{flags}"


class Script:
    """A `World` that plays its episodes in turn, and notes the steps."""

    def __init__(self, episodes: list[Episode], n_actions: int) -> None:
        self.episodes, self.n_actions = episodes, n_actions
        # One more than is visited, which shows what the table started with.
        self.n_states = max(max(episode.states) for episode in episodes) + 2
        self.is_small = sum(len(episode.rewards) for episode in episodes) < 5
        self.steps: list[Step] = []
        self._played = self._t = 0
        self._last: Outcome | None = None

    def reset(self) -> int:
        if self._t:
            raise Failure(
                "You called env.reset in the middle of an episode. Go on until terminated or truncated."
            )
        self._last = self.episodes[self._played % len(self.episodes)].states[0], 0.0, False, False
        return self._last[0]

    def step(self, action: int) -> Outcome:
        check_turn(self._last)
        if self._played == len(self.episodes):
            raise Failure(f"With episodes = {self._played}, you started one more episode than that.")
        (states, rewards, flags), t = self.episodes[self._played], self._t
        is_last = t + 1 == len(rewards)
        self._last = states[t + 1], rewards[t], flags[0] and is_last, flags[1] and is_last
        self.steps.append(Step(states[t], action, rewards[t], states[t + 1], *self._last[2:]))
        self._played, self._t = self._played + is_last, 0 if is_last else t + 1
        return self._last

    def check_finished(self) -> None:
        if self._played < len(self.episodes):
            raise Failure(f"With episodes = {len(self.episodes)}, you played {self._played} to the end.")


def drawn_episode(rng: random.Random, n_states: int, length: int, flags: tuple[bool, bool] = END) -> Episode:
    states = rng.choices(range(n_states), k=length + 1)
    return Episode(states, rng.choices([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0, 4.5], k=length), flags)


def short_scripts(rng: random.Random, time_limits: bool = True) -> Iterator[list[Episode]]:
    """From small to large. An episode may end in a state that has a value, since others pass through it."""
    limit, both = (LIMIT, BOTH) if time_limits else (END, END)
    for paths, flags in [
        ([[0, 1]], END),
        ([[0, 1], [0, 1]], END),
        ([[0, 1, 2]], END),
        ([[1, 2], [0, 1]], END),
        ([[1, 2], [0, 1]], limit),
        ([[1, 2], [0, 1]], both),
        ([[1, 2], [0, 1, 2]], END),
        ([[0, 1, 0, 2]], END),
        ([[0, 0, 0, 1]], END),
    ]:
        episodes = [Episode(path, [float(rng.randint(1, 4)) for _ in path[1:]], END) for path in paths]
        yield [*episodes[:-1], episodes[-1]._replace(flags=flags)]
    for flags in [END, limit] * 4:
        yield [drawn_episode(rng, 2, 4, flags), drawn_episode(rng, 2, 3)]
    for _ in range(2):  # by the time limits, every action has a value
        yield [drawn_episode(rng, 2, 6, flags) for flags in (END, END, END, limit, both, limit)]


def long_script(rng: random.Random, n_states: int, n_steps: int) -> list[Episode]:
    return [drawn_episode(rng, n_states, length) for length in [1, 2, 2, 5] * (n_steps // 10)]


def step_sizes(rng: random.Random, is_small: bool) -> dict[str, float]:
    """Small cases get numbers that are easy to follow by hand."""
    if is_small:
        return {"alpha": 0.5, "gamma": 0.9}
    return {"alpha": rng.choice([0.1, 0.2, 0.3]), "gamma": rng.choice([0.6, 0.7, 0.95, 1.0])}


UPDATE_MISTAKES = {
    "no_discount": "You left out γ.",
    "adds_target": "You add α × target. Add α × (target − old value).",
    "no_step_size": "You replace the old value by the target, as if α were 1.",
    "swapped_step_size": "You weight the old value by α and the target by 1 − α. It is the other way round.",
    "forgets_old_value": "You set the value to α × (target − old value). Add that to the old value.",
    "adds_old_value": "You add the old value twice, as `x += x + ...` does. Write either `+=` or `= x +`.",
    "wrong_sign": "You move away from the target: the error is target − old value, and it is added.",
}
TD_MISTAKES = {
    "ends_at_time_limit": "At a time limit you dropped {future}. Only `terminated` means that nothing follows.",
    "bootstraps_at_end": "After a terminated step you still add {future}. There the target is just r.",
    "bootstraps_if_both": "When a step is both terminated and truncated you add {future}, but nothing follows it.",
    "inverts_bits": "You multiply {future} by `~terminated`, which for a Python bool is −1 or −2. Write `not`.",
    "skips_last_step": "You leave the loop before you learn from an episode's last step.",
    "zeroes_end_state": "You set the last state of an episode to 0, but other episodes pass through that state.",
    "state_not_advanced": "You keep updating an episode's first state: `s = s_next` is missing.",
    "discounts_reward": "You discount the reward too: the target is r + {future}.",
    "discounts_old_value": "You discount the old value too: the error is r + {future} − old value.",
    **UPDATE_MISTAKES,
}


def bootstraps(step: Step, mistakes: Mistakes) -> bool:
    if step.truncated and "ends_at_time_limit" in mistakes:
        return False
    if step.truncated and "bootstraps_if_both" in mistakes:
        return True
    return not step.terminated or "bootstraps_at_end" in mistakes or "inverts_bits" in mistakes


def td_target(step: Step, old: float, future: float, gamma: float, mistakes: Mistakes) -> float:
    target = step.r * (gamma if "discounts_reward" in mistakes else 1)
    if "inverts_bits" in mistakes:
        future *= -1 - step.terminated
    if bootstraps(step, mistakes):
        target += future * (1 if "no_discount" in mistakes else gamma)
    return target + (1 - gamma) * old * ("discounts_old_value" in mistakes)


def change(old: float, target: float, alpha: float, mistakes: Mistakes) -> float:
    if not mistakes:
        return alpha * (target - old)
    alpha = 1 if "no_step_size" in mistakes else 1 - alpha if "swapped_step_size" in mistakes else alpha
    error = target if "adds_target" in mistakes else target - old
    extra = old * (("adds_old_value" in mistakes) - ("forgets_old_value" in mistakes))
    return (-alpha if "wrong_sign" in mistakes else alpha) * error + extra


class Played(Case):
    """A call of a learning loop. Replaying the steps that it saw gives the table that it must return."""

    def __init__(self, call: Caller, script: Script, arguments: dict[str, Any]) -> None:
        self.arguments, self.steps = arguments, script.steps
        self.shape = (script.n_states, script.n_actions)[: 2 if self.name == "Q" else 1]
        self.answer = call({"env": script, **arguments}, Wanted(self.name, self.shape))
        script.check_finished()
        # For each entry, its last update in the latest replay: the step's number, the old value and the target.
        self.updates: dict[Entry, tuple[int, float, float]] = {}

    @property
    def alpha(self) -> float:
        return self.arguments["alpha"]

    def steps_as_seen(self, mistakes: Mistakes) -> list[Step]:
        if "state_not_advanced" not in mistakes:
            return self.steps
        seen = self.steps[:1]
        for step in self.steps[1:]:
            seen.append(step if seen[-1].is_last else step._replace(s=seen[-1].s))
        return seen

    def difference(self) -> str:
        self.updates.clear()  # of replays with mistakes
        return super().difference()

    def first_of(self, entries: list[Entry]) -> Entry:
        return min(entries, key=lambda entry: self.updates.get(entry, (np.inf,))[0])

    def working(self, entry: Entry) -> str:
        if entry not in self.updates:
            return ""
        t, old, target = self.updates[entry]
        return f" At step {t + 1} it moves from {old:.5g} towards the target {target:.5g}."

    def describe(self) -> str:
        lines = [f"  step {t + 1}: {step}" for t, step in enumerate(self.steps)]
        if len(lines) > _SHOWN_STEPS:
            lines[:-_SHOWN_STEPS] = ["  ..."]
        return "\n".join([super().describe(), *lines])


def diagnose_loop(
    cases: Sequence[Played], known: dict[str, str], vague: dict[str, str] | None = None
) -> Report:
    report = diagnose(sorted(cases, key=lambda case: len(case.steps)), known, vague)
    started = next((case for case in cases if case.answer[-1].any()), None)
    if report.mistakes or started is None:
        return report
    name, unvisited = started.name, len(started.answer) - 1
    problem = (
        f"{name} must start at 0 in every call. State {unvisited} was never visited, "
        f"and your {name}[{unvisited}] is {started.answer[-1].round(3).tolist()}."
    )
    # Nothing else can be checked without knowing the start, so this earns no credit.
    return Report("", 0.0, [problem], mistakes=["nonzero_start"])
