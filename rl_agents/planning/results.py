"""What the planners return."""

import html
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.bellman import Backup
from rl_agents.planning.model import Floats, Indices, Mask, Problem
from rl_envs import MDP

SHOWN_STATES = 24
SHOWN_ACTIONS = 6


class PolicySchedule:
    """The best rows for each number of steps left, stored as their changes."""

    def __init__(self, rows: Indices) -> None:
        self._first = rows.copy()
        self._changes: list[tuple[int, np.ndarray, np.ndarray]] = []

    def extend(self, steps_left: int, rows: Indices) -> None:
        """`rows[i]` is best with `steps_left + i` steps left."""
        places = (rows[1:] != rows[:-1]).ravel().nonzero()[0]
        if places.size:
            self._changes.append(
                (steps_left, places.astype(np.uint32), rows[1:].take(places).astype(np.uint32))
            )

    def at(self, steps_left: int) -> Indices:
        best = self._first.copy()
        for start, places, rows in self._changes:
            if start >= steps_left:
                break
            due = places < (steps_left - start) * best.size
            best[places[due] % best.size] = rows[due]
        return best


class Step(NamedTuple):
    """One entry of a history: values, the policy if the algorithm has one, and how far values moved."""

    V: Floats
    policy: Indices | None
    change: float
    error_bound: float


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A policy's values: `V[s]`, within `error_bound` of the truth, and `Q[s, a]`, -inf if `a` is illegal.

    `converged` is False only when `max_iterations` cut the work short.
    """

    mdp: MDP
    gamma: float
    V: Floats
    Q: Floats
    error_bound: float
    iterations: int
    converged: bool = True
    horizon: int | None = None
    history: list[Step] | None = None

    @property
    def start_value(self) -> float:
        """The expected return from the start distribution."""
        starts = self.mdp.start_states
        if starts.size == 1:
            return float(self.V[starts[0]])
        with np.errstate(invalid="ignore"):
            return float((self.mdp.initial.take(starts) * self.V.take(starts)).sum())

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(len(row[column]) for row in rows) for column in range(2)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), row[1].rjust(widths[1]), *row[2:]]).rstrip() for row in rows
        ]
        return "\n".join([self._title(), *lines])

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for number, row in enumerate(self._rows())
            for tag in ["td" if number else "th"]
        ]
        return f"<table><caption>{self._title()}</caption><tr>{'</tr><tr>'.join(rows)}</tr></table>"

    def _title(self) -> str:
        horizon = "" if self.horizon is None else f", horizon {self.horizon}"
        warning = "" if self.converged else ", NOT converged"
        return (
            f"{type(self).__name__} at gamma {self.gamma}{horizon}{warning}: "
            f"start value {self.start_value:.6g}, error at most {self.error_bound:.2g}"
        )

    def _rows(self) -> list[list[str]]:
        header, n = self._header(), self.mdp.n_states
        if n <= SHOWN_STATES:
            return [header, *map(self._row, range(n))]
        half, gap = SHOWN_STATES // 2, ["..."] + [""] * (len(header) - 1)
        return [header, *map(self._row, range(half)), gap, *map(self._row, range(n - half, n))]

    def _header(self) -> list[str]:
        return ["state", "value"]

    def _row(self, state: int) -> list[str]:
        names = self.mdp.state_names
        return [str(state) if names is None else names[state], f"{self.V[state] + 0:.6g}"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Evaluation):
    """Optimal values, with `policy[s]` and the boolean `optimal_actions[s, a]`.

    `optimal_actions` holds every optimal action, and those that `error_bound` cannot tell from one.
    """

    policy: Indices
    optimal_actions: Mask
    schedule: PolicySchedule | None = None

    def policy_at(self, steps_left: int) -> Indices:
        """The best actions with that many steps left. Without a horizon they are always `policy`."""
        if self.schedule is None or self.horizon is None:
            return self.policy
        if not isinstance(steps_left, numbers.Real) or not 1 <= steps_left <= self.horizon or steps_left % 1:
            raise ValueError(f"steps_left must be from 1 to the horizon, {self.horizon}, not {steps_left!r}.")
        return self.schedule.at(int(steps_left)) % self.mdp.n_actions

    def _header(self) -> list[str]:
        return [*super()._header(), "best actions" if self.converged else "action"]

    def _row(self, state: int) -> list[str]:
        names, chosen = self.mdp.action_names, int(self.policy[state])
        ties = np.flatnonzero(self.optimal_actions[state]).tolist() if self.converged else []
        actions = [chosen, *(action for action in ties if action != chosen)]
        shown = [str(action) if names is None else names[action] for action in actions[:SHOWN_ACTIONS]]
        text = ", ".join(shown + ["..."] * (len(actions) > SHOWN_ACTIONS))
        return [*super()._row(state), "(terminal)" if self.mdp.terminal[state] else text]


def greedy_solution(
    problem: Problem, gamma: float, step: Backup, bound: float, iterations: int, **extras: Any
) -> Solution:
    """The solution given by a backup whose values, `Q` too, are within `bound` of the optimum."""
    extras |= {"policy": problem.actions(step.rows), "optimal_actions": near_best(problem, step, 2 * bound)}
    return Solution(
        problem.mdp, gamma, step.V[:-1], problem.table(step.Q), float(bound), iterations, **extras
    )


def near_best(problem: Problem, step: Backup, slack: float) -> Mask:
    """The `[S, A]` mask of the legal actions that lose at most `slack`."""
    near = problem.table((step.V[:-1] - slack).repeat(problem.mdp.n_actions) <= step.Q)
    return near & problem.mdp.legal if problem.mdp.has_illegal_actions else near
