"""`MDP.from_csv`."""

import csv
from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes
from rl_envs.readers.csv_cells import find_decimal_mark, read_flag, read_number, read_probability
from rl_envs.readers.csv_ends import refuse_doubtful_ends, refuse_strayed_rows
from rl_envs.readers.csv_names import Names, refuse_twins
from rl_envs.readers.csv_records import Column
from rl_envs.readers.csv_rows import Rows, read_rows
from rl_envs.readers.named import assemble_named, start_chances
from rl_envs.readers.text import read_text


def read_csv(path: str | PathLike[str], initial: Any, terminal: Any, encoding: str) -> MDP:
    try:
        return _read(read_rows(read_text(path, encoding)), initial, terminal)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def _read(rows: Rows, initial: Any, terminal: Any) -> MDP:
    states, actions = Names(rows.lines, rows.state, rows.next_state), Names(rows.lines, rows.action)
    decimal_mark = find_decimal_mark({*rows.probability.distinct(), *rows.reward.distinct()}, rows.delimiter)
    outcomes = Outcomes.of(
        states.indices(rows.state),
        actions.indices(rows.action),
        _column(rows.probability, read_probability, rows.lines),
        states.indices(rows.next_state),
        _column(rows.reward, partial(read_number, decimal_mark=decimal_mark), rows.lines),
        False if rows.terminated is None else _column(rows.terminated, read_flag, rows.lines),
    )
    if states.has_variants:
        refuse_twins(rows, outcomes)

    start: dict[int, float] = {}
    for name, p in start_chances(rows.state[0] if initial is None else initial):
        index = states.find(name, "start")
        start[index] = start.get(index, 0) + p
    ends = None if terminal is None else [states.find(name, "terminal") for name in _listed(terminal)]
    _refuse_typos(rows, outcomes, np.array(states.in_order, object), start, ends)

    try:
        return assemble_named(outcomes, states.in_order, actions.in_order, start, ends or [])
    except ValueError as error:
        merged = [*states.explain_merges(str(error)), *actions.explain_merges(str(error))]
        raise ValueError(" ".join([str(error), *merged[:3]])) from None


def _column(cells: Column, read: Callable[[str], float], lines: NDArray[np.intp]) -> NDArray[np.float64]:
    def read_or_locate(cell: str) -> float:
        try:
            return read(cell)
        except ValueError as error:
            raise ValueError(f"line {lines[cells.index(cell)]}: {error}") from None

    return cells.map(read_or_locate, np.float64)


def _listed(names: Any) -> Iterable[Any]:
    return names if np.iterable(names) and not isinstance(names, str) else [names]


def _refuse_typos(
    rows: Rows, outcomes: Outcomes, names: NDArray[Any], start: Iterable[int], ends: list[int] | None
) -> None:
    has_rows, reached = np.zeros((2, names.size), bool)
    has_rows[outcomes.state] = True
    if rows.terminated is None and ends is None:
        refuse_doubtful_ends(names[~has_rows].tolist(), names[has_rows].tolist(), rows)
    elif (stuck := ~(has_rows[outcomes.next_state] | outcomes.terminated)).any():
        stuck &= ~np.isin(outcomes.next_state, ends or [])
        if stuck.any():
            raise ValueError(
                f"line {rows.lines[stuck.argmax()]}: {rows.next_state[stuck.argmax()]!r} has no rows of its own. "
                f"Fix the name, or {'list it in terminal' if rows.terminated is None else 'set terminated'}."
            )
    reached[outcomes.next_state] = reached[[outcomes.state[0], *start, *(ends or [])]] = True
    refuse_strayed_rows(names[~reached].tolist(), names[reached & has_rows].tolist(), rows)
