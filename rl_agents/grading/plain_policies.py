"""Policies as people keep them in code of their own: a Q table, a dict or a function."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rl_agents.grading.observed import ObservedMDP
from rl_agents.grading.optimum import acting_states
from rl_agents.planning.arguments import as_array
from rl_envs import MDP
from rl_envs.checks import SUM_TOLERANCE

# A function is asked at least this often in all, and twice in each state, to see whether it draws at random.
_LEAST_CALLS = 2000


def greedy_if_q(table: Any, mdp: MDP) -> tuple[Any, np.ndarray | None]:
    """The greedy actions and the state values if `table` is Q, and else `table` and None."""
    Q = as_array(table)
    if Q.dtype.kind not in "iuf" or Q.shape != (mdp.n_states, mdp.n_actions):
        return table, None
    if Q.min() >= 0:
        sums = Q.sum(axis=1, dtype=float)
        if abs(sums - 1).max() <= SUM_TOLERANCE:
            return table, None
        filled = sums[sums > 0]
        # Rounded or mistyped chances, or ones that were never normalised.
        if (
            filled.size
            and Q.max() <= 1
            and (np.mean(abs(filled - 1) <= 0.05) >= 0.5 or np.ptp(sums) < SUM_TOLERANCE)
        ):
            s = int(abs(sums - 1).argmax())
            raise ValueError(
                f"This table could be probabilities or Q: the row of {mdp.describe_state(s)} is {Q[s]}. "
                "Make each row sum to 1, or pass Q.argmax(axis=1)."
            )
    diverged = (np.isnan(Q) | np.isposinf(Q)).any(axis=1)  # -inf may mark an illegal action
    if diverged.any():
        state = mdp.describe_state(int(diverged.argmax()))
        raise ValueError(f"The policy's table holds inf or NaN in {state}.")
    legal = np.where(mdp.legal, Q, -np.inf)
    return legal.argmax(axis=1), np.where(mdp.terminal, 0, legal.max(axis=1))


def table_of_function(function: Callable[[Any], Any], observed: ObservedMDP) -> np.ndarray:
    """It is given each observation in which an agent can come to act."""
    mdp = observed.mdp
    states = np.flatnonzero(acting_states(mdp)).tolist()

    def table() -> np.ndarray:
        answers = (_entry(function(observation), mdp) for observation in observed.each_observation(states))
        return _filled(dict(zip(states, answers, strict=True)), mdp)

    first = table()
    for _ in range(max(1, _LEAST_CALLS // max(1, len(states)))):
        if not np.array_equal(first, table(), equal_nan=True):
            raise ValueError(
                "This function gives different answers for one state, so it has no exact grade. "
                "Let it return the probabilities of the actions, or Q."
            )
    return first


def table_of_dict(policy: Mapping[Any, Any], observed: ObservedMDP) -> np.ndarray:
    """From `{s: action}`, `{s: row}`, `{s: {a: number}}` or `{(s, a): number}`."""
    if observed.is_wrapped:
        raise ValueError(
            "Under an observation wrapper, a dict's keys could be states or observations. Pass a function."
        )
    mdp = observed.mdp
    by_observation = not mdp.shows_states
    numbers = {observed.unwrapped_observation(i): i for i in range(mdp.n_observations * by_observation)}

    def index(key: Any) -> int:
        if by_observation and key not in numbers:
            raise ValueError(f"The environment has no observation {key!r}.")
        return numbers[key] if by_observation else mdp.state_index(key)

    default = policy.default_factory if isinstance(policy, defaultdict) else None
    entries, pairs = dict[int, Any](), defaultdict[int, Any](lambda: defaultdict(default))
    for key, value in policy.items():
        try:
            entries[index(key)] = value
        except ValueError:
            if not (isinstance(key, tuple) and len(key) == 2):
                raise
            pairs[index(key[0])][key[1]] = value
    if entries and pairs:
        raise ValueError("The keys of a policy must all be states, or all be pairs (state, action).")
    found = {}
    for s in np.flatnonzero(acting_states(mdp)).tolist():
        key = int(mdp.observation[s]) if by_observation else s
        if key not in (pairs or entries) and not default:
            raise _no_entry(mdp.describe_state(s))
        found[s] = _entry(pairs[key] if pairs else entries[key] if key in entries else default(), mdp, s)  # type: ignore[misc]
    return _filled(found, mdp)


def _no_entry(what: str) -> ValueError:
    return ValueError(f"The policy has no entry for {what}. Add one, or pass a defaultdict.")


def _entry(answer: Any, mdp: MDP, s: int | None = None) -> np.ndarray:
    """An action's number, or a row with a number for each action."""
    if isinstance(answer, Mapping):
        given = {mdp.action_index(action): value for action, value in answer.items()}
        default = answer.default_factory if isinstance(answer, defaultdict) else None
        needed = range(mdp.n_actions) if s is None else np.flatnonzero(mdp.legal[s]).tolist()
        # Chances that sum to 1 leave none for the other actions, but a missing value could be anything.
        if (
            not default
            and abs(sum(given.values()) - 1) > SUM_TOLERANCE
            and (missing := set(needed) - set(given))
        ):
            where = "" if s is None else f" in {mdp.describe_state(s)}"
            raise _no_entry(mdp.describe_action(min(missing)) + where)
        answer = [given.get(a, default() if default else 0.0) for a in range(mdp.n_actions)]
    entry = as_array(mdp.action_index(answer) if isinstance(answer, str) else answer)
    if entry.dtype.kind not in "biuf" or entry.shape not in ((), (mdp.n_actions,)):
        raise ValueError(
            f"A policy must give an action, or {mdp.n_actions} numbers, for a state; got {answer!r}."
        )
    return entry.copy()


def _filled(entries: dict[int, np.ndarray], mdp: MDP) -> np.ndarray:
    """States in which no agent ever acts borrow another's entry, so that the table stays of one kind."""
    if len({entry.shape for entry in entries.values()}) > 1:
        raise ValueError("This policy gives an action in some states, and a row of numbers in others.")
    spare = next(iter(entries.values()), np.array(0))
    return np.array([entries.get(s, spare) for s in range(mdp.n_states)])
