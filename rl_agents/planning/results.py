"""What the planners return."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rl_agents.display import Contents, ShownAsTable
from rl_agents.planning.operators import q_values
from rl_agents.planning.solvers.horizon import PolicySchedule
from rl_agents.planning.solvers.model import Floats, Indices, Mask
from rl_envs import MDP

SHOWN_ROWS = 24
SHOWN_COLUMNS = 12
SHOWN_ACTIONS = 6


class Iteration(NamedTuple):
    """One entry of a history: values, the policy if the algorithm has one, and how far values moved."""

    V: Floats
    policy: Indices | None
    change: float
    error_bound: float
    mdp: MDP
    gamma: float

    @property
    def Q(self) -> Floats:
        """The action values that `V` implies. They are computed when asked for, as they would fill the memory."""
        return q_values(self.mdp, self.V, self.gamma)


class History(ShownAsTable, list[Iteration]):
    """A planner's iterations. It shows a row for each, with the values of the states that are not terminal."""

    def _contents(self) -> Contents:
        if not self:
            return Contents("Empty history", [])
        mdp = self[0].mdp
        states = np.flatnonzero(~mdp.terminal).tolist()
        shown = states[:SHOWN_COLUMNS]

        def row(k: int) -> list[str]:
            values = [f"{value + 0:.4g}" for value in self[k].V[shown]]
            return [str(k), f"{self[k].change:.3g}", f"{self[k].error_bound:.3g}", *values]

        header = ["iteration", "change", "error bound", *(f"V({name_of(mdp.state_names, s)})" for s in shown)]
        part = f", first {len(shown)} of {len(states):,} states" * (shown != states)
        return Contents(f"History at gamma {self[0].gamma}{part}", _both_ends(row, len(self)), header)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(ShownAsTable):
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
    history: History | None = None

    @property
    def start_value(self) -> float:
        """The expected return from the start distribution."""
        starts = self.mdp.start_states
        with np.errstate(invalid="ignore"):
            return float((self.mdp.initial.take(starts) * self.V.take(starts)).sum())

    def _contents(self) -> Contents:
        horizon = "" if self.horizon is None else f", horizon {self.horizon}"
        warning = "" if self.converged else ", NOT converged"
        mean = f" (the mean of {n:,} starts)" if (n := self.mdp.start_states.size) > 1 else ""
        caption = (
            f"{type(self).__name__} at gamma {self.gamma}{horizon}{warning}: "
            f"start value {self.start_value:.6g}{mean}, error at most {self.error_bound:.2g}"
        )
        return Contents(caption, _both_ends(self._row, self.mdp.n_states), self._header())

    def _header(self) -> list[str]:
        return ["state", "value"]

    def _row(self, state: int) -> list[str]:
        return [label_of(self.mdp.state_names, state), f"{self.V[state] + 0:.6g}"]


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
        chosen = int(self.policy[state])
        ties = np.flatnonzero(self.optimal_actions[state]).tolist() if self.converged else []
        actions = [chosen, *(action for action in ties if action != chosen)]
        shown = [label_of(self.mdp.action_names, action) for action in actions[:SHOWN_ACTIONS]]
        text = ", ".join(shown + ["..."] * (len(actions) > SHOWN_ACTIONS))
        return [*super()._row(state), terminal_note(self.mdp, state) or text]


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(ShownAsTable):
    """The best reward per step, within `error_bound`, and a `policy` that earns within twice that of the best.

    `bias[s]` and `Q[s, a]` are differential values: `bias + gain = max_a (R + P bias)` holds within `error_bound`.
    """

    mdp: MDP
    gain: float
    bias: Floats
    Q: Floats
    policy: Indices
    error_bound: float
    iterations: int
    maximizes_gain = True  # for `grade`

    def _contents(self) -> Contents:
        def row(s: int) -> list[str]:
            action = terminal_note(mdp, s) or label_of(mdp.action_names, int(self.policy[s]))
            return [label_of(mdp.state_names, s), f"{self.bias[s] + 0:.6g}", action]

        mdp, caption = self.mdp, f"Gain {self.gain + 0:.7g} a step, error at most {self.error_bound:.2g}"
        return Contents(caption, _both_ends(row, mdp.n_states), ["state", "bias", "action"])


def name_of(names: Sequence[str] | None, index: int) -> str:
    return str(index) if names is None else names[index]


def label_of(names: Sequence[str] | None, index: int) -> str:
    """A name that is a number could be taken for the index."""
    name = name_of(names, index)
    return f"{name} (index {index})" if name.lstrip("-").isdecimal() and name != str(index) else name


def terminal_note(mdp: MDP, state: int) -> str:
    """What stands in place of an action. A wall is terminal too, but no episode ends in it."""
    if not mdp.terminal[state]:
        return ""
    loops = mdp.offsets[(state + 1) * mdp.n_actions] - mdp.offsets[state * mdp.n_actions]
    is_entered = mdp.initial[state] or np.count_nonzero(mdp.next_state == state) > loops
    return "(terminal)" if is_entered else "(never entered)"


def _both_ends(row: Callable[[int], list[str]], count: int) -> list[list[str]]:
    if count <= SHOWN_ROWS:
        return list(map(row, range(count)))
    half = SHOWN_ROWS // 2
    return [*map(row, range(half)), ["..."] * len(row(0)), *map(row, range(count - half, count))]
