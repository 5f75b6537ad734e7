"""The exercises that learn Q while they act ε-greedily: SARSA, Expected SARSA and Q-learning."""

import itertools
import random
from dataclasses import replace

from rl_agents.homework.calling import Caller
from rl_agents.homework.exercises.diagnosis import Entry, Mistakes, with_mistakes
from rl_agents.homework.exercises.episodes import (
    END,
    LIMIT,
    TD_MISTAKES,
    Episode,
    Played,
    Script,
    bootstraps,
    change,
    diagnose_loop,
    long_script,
    short_scripts,
    step_sizes,
    td_target,
)
from rl_agents.homework.exercises.exploration import Choice, exploration_mistake, tie_remarks
from rl_agents.homework.report import Report

Table = list[list[float]]
_MOST_REPLAYS = 64
_FUTURES = {
    "sarsa": "γ Q(s', a')",
    "expected_sarsa": "γ Σ π(a' | s') Q(s', a')",
    "q_learning": "γ max Q(s', ·)",
}
# What else may stand for the value of s'.
_OTHER_FUTURES = {
    "q_learning": "Your target takes the best action in s', as Q-learning does.",
    "sarsa": "Your target uses the action that you take next, as SARSA does.",
    "expected_sarsa": "Your target averages over the ε-greedy policy, as Expected SARSA does.",
    "mean_of_actions": "Your target averages the actions in s' as if all were equally likely.",
    "same_action": "Your target uses Q(s', a), with the action that you just took.",
    "argmax_as_value": "Your target uses the best action's number (argmax), not its value.",
    "current_state": "Your target looks at the state that you left, not at s'.",
}
_WEIGHTS = {
    "greedy_share_missing": "The greedy action's chance is 1 − ε + ε/A, and you give it 1 − ε.",
    "ties_counted_twice": "You give each of several tied actions the whole 1 − ε. They share it.",
    "others_share_epsilon": "You spread ε over the other actions only. It is spread over all, the greedy one too.",
    "swapped_epsilon": "Your target gives the greedy action ε. It gets 1 − ε, besides its share of ε.",
}
_SHARED_ROWS = {"shared_rows": "All rows of your Q are one list, as `[[0] * A] * S` makes them."}


def examine_control(rule: str, call: Caller, rng: random.Random) -> Report:
    def case(episodes: list[Episode], n_actions: int, epsilon: float) -> _Control:
        script = Script(episodes, n_actions)
        arguments = {"episodes": len(episodes), **step_sizes(rng, script.is_small), "epsilon": epsilon}
        return _Control(rule, call, script, arguments)

    short = [case(script, 2, 0.8 if i > 8 else 0.2) for i, script in enumerate(short_scripts(rng))]
    # After these two, a greedy loop's actions in state 1 are tied, and neither is worth 0.
    costs = [Episode([1, 2], [-2.0], END)] * 2
    for last in (Episode([0, 1], [1.0], LIMIT), Episode([0, 1, 2], [1.0, 1.0], END)):
        short.append(case([*costs, last], 2, 0.0))
    sizes = {0.0: (16, 80), 1.0: (3, 500), 0.4: (3, 400)}
    long = {epsilon: case(long_script(rng, *size), 4, epsilon) for epsilon, size in sizes.items()}

    needs = f" It needs {_FUTURES[rule]}."
    known = {name: sentence.format(future=_FUTURES[rule]) for name, sentence in TD_MISTAKES.items()}
    known |= {name: sentence + needs for name, sentence in _OTHER_FUTURES.items() if name != rule}
    known |= _SHARED_ROWS | (_WEIGHTS if rule == "expected_sarsa" else {})
    vague = {
        "action_not_taken": "Your target uses an action in s' that is not the one you take next." + needs
    }
    report = diagnose_loop([*short, *long.values()], known, vague)

    # What was greedy at each step is known only if the replay reproduces the table.
    is_replayed = (report.passed or report.mistakes) and long[0].expected(report.mistakes) is not None
    if not is_replayed or {"state_not_advanced", "nonzero_start", "fixed_epsilon"} & set(report.mistakes):
        return report
    choices = {epsilon: run.choices(report.mistakes) for epsilon, run in long.items()}
    if found := exploration_mistake(choices):
        report = with_mistakes([*report.problems, found[1]], [*report.mistakes, found[0]])
    return replace(report, remarks=tie_remarks(choices[0.0]))


class _Control(Played):
    name = "Q"

    def __init__(self, rule: str, call: Caller, script: Script, arguments: dict[str, float]) -> None:
        super().__init__(call, script, arguments)
        self.rule = rule

    def expected(self, mistakes: Mistakes) -> list[Table] | None:
        """The environment does not see an action that is chosen and never taken, so each is tried."""
        unseen = self._unseen_steps(mistakes)
        if self.shape[1] ** len(unseen) > _MOST_REPLAYS:
            return None
        options = itertools.product(range(self.shape[1]), repeat=len(unseen))
        return [self._replay(mistakes, dict(zip(unseen, actions, strict=True))) for actions in options]

    def choices(self, mistakes: Mistakes) -> list[Choice]:
        choices: list[Choice] = []
        self._replay(mistakes, {}, choices)
        return choices

    def working(self, entry: Entry) -> str:
        return "" if self._unseen_steps(()) else super().working(entry)

    def _future_kind(self, mistakes: Mistakes) -> str:
        if "action_not_taken" in mistakes:
            return "sarsa"
        return next((name for name in mistakes if name in _OTHER_FUTURES or name in _WEIGHTS), self.rule)

    def _unseen_steps(self, mistakes: Mistakes) -> list[int]:
        """Those whose target depends on a next action that is not taken."""
        kind = self._future_kind(mistakes)
        if (self.rule if kind == "current_state" else kind) != "sarsa":
            return []
        return [
            t
            for t, step in enumerate(self.steps)
            if (step.is_last or "action_not_taken" in mistakes) and bootstraps(step, mistakes)
        ]

    def _replay(
        self, mistakes: Mistakes, unseen: dict[int, int], choices: list[Choice] | None = None
    ) -> Table:
        Q = [[0.0] * self.shape[1] for _ in range(self.shape[0])]
        Q = [Q[0]] * len(Q) if "shared_rows" in mistakes else Q
        steps, kind, earlier = self.steps_as_seen(mistakes), self._future_kind(mistakes), None
        alpha, gamma, epsilon = self.alpha, self.gamma, self.arguments["epsilon"]
        for t, step in enumerate(steps):
            s, a, _, s_next, terminated, _ = step
            if choices is not None:
                choices.append(Choice(s, a, Q[s].copy(), earlier or Q[s].copy()))
                earlier = None if step.is_last else Q[s_next].copy()
            if terminated and "zeroes_end_state" in mistakes:
                Q[s_next] = [0.0] * self.shape[1]
            if step.is_last and "skips_last_step" in mistakes:
                continue
            a_next = a if kind == "same_action" else unseen.get(t, 0 if step.is_last else steps[t + 1].a)
            if kind == "current_state":
                future = _value(self.rule, Q[s], a_next, epsilon)
            else:
                future = _value(kind, Q[s_next], a_next, epsilon)
            target = td_target(step, Q[s][a], future, gamma, mistakes)
            self.updates[s, a] = t, Q[s][a], target
            Q[s][a] += change(Q[s][a], target, alpha, mistakes)
        return Q


def _value(kind: str, q: list[float], a: int, epsilon: float) -> float:
    """What a target takes a state with the action values `q` to be worth."""
    best, mean = max(q), sum(q) / len(q)
    match kind:
        case "q_learning":
            return best
        case "sarsa" | "same_action":
            return q[a]
        case "mean_of_actions":
            return mean
        case "argmax_as_value":
            return q.index(best)
        case "greedy_share_missing":
            return (1 - epsilon) * best + epsilon * (mean - best / len(q))
        case "ties_counted_twice":
            return (1 - epsilon) * best * q.count(best) + epsilon * mean
        case "others_share_epsilon":
            return (1 - epsilon) * best + epsilon * (sum(q) - best) / (len(q) - 1)
        case "swapped_epsilon":
            return epsilon * best + (1 - epsilon) * mean
    return (1 - epsilon) * best + epsilon * mean
