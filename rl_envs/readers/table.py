"""Gymnasium's toy-text form, `P[s][a] = [(probability, next_state, reward, terminated), ...]`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rl_envs.mdp import MDP


def read_table(P: Any, initial: Any) -> MDP:
    outcomes: list[Any] = []
    offsets = [0]
    s = a = 0
    try:
        S, A = len(P), len(P[0])
        for s in range(S):
            if len(P[s]) != A:
                raise ValueError(f"P gives state {s} {len(P[s])} actions, but state 0 has {A}.")
            for a in range(A):
                outcomes += P[s][a]
                if any(len(outcome) != 4 for outcome in outcomes[offsets[-1] :]):
                    raise TypeError
                offsets.append(len(outcomes))
    except (LookupError, TypeError):
        raise ValueError(f"P[{s}][{a}] must list (probability, next_state, reward, terminated).") from None
    p, next_state, reward, terminated = (np.array([outcome[i] for outcome in outcomes]) for i in range(4))
    return MDP(S, A, offsets, p, next_state, reward, terminated, initial=initial)


class Table(Mapping[int, dict[int, list[tuple[float, int, float, bool]]]]):
    """An MDP seen as `P`. Each state's entry is made on demand, so size costs nothing."""

    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp

    def __getitem__(self, state: int) -> dict[int, list[tuple[float, int, float, bool]]]:
        try:
            return {action: self._mdp.outcomes(state, action) for action in range(self._mdp.n_actions)}
        except ValueError:
            raise KeyError(state) from None

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return self._mdp.n_states

    def __repr__(self) -> str:
        return repr(dict(self)) if self._mdp.reward.size <= 10_000 else f"<P of {self._mdp!r}>"
