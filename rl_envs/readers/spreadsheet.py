"""`MDP.from_csv`."""

import csv
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from rl_envs.mdp import MDP
from rl_envs.readers.csv_cells import find_decimal_mark, read_flag, read_number, read_probability
from rl_envs.readers.csv_names import index_names, name_key, refuse_twins, refuse_typos
from rl_envs.readers.csv_rows import read_rows
from rl_envs.readers.named import NamedOutcomes, start_chances
from rl_envs.readers.text import read_text


def read_csv(path: str | PathLike[str], initial: Any, encoding: str) -> MDP:
    try:
        return _read(read_text(path, encoding), initial)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def _read(text: str, initial: Any) -> MDP:
    rows, delimiter = read_rows(text)
    if not rows:
        raise ValueError("there are no rows below the header.")
    table = NamedOutcomes()
    state_of = index_names(((name, r.line) for r in rows for name in (r.state, r.next_state)), table.states)
    action_of = index_names(((r.action, r.line) for r in rows), table.actions)
    if len(state_of) > len(table.states):
        refuse_twins(rows, state_of, action_of)
    sources = {state_of[row.state] for row in rows}
    if rows[0].terminated is None:
        refuse_typos({name for name, s in state_of.items() if s not in sources}, rows)
    decimal_mark = find_decimal_mark({cell for r in rows for cell in (r.probability, r.reward)}, delimiter)
    reward_of, probability_of = (
        cache(partial(read_number, decimal_mark=decimal_mark)),
        cache(read_probability),
    )

    for line, state, action, next_state, probability, reward, flag in rows:
        try:
            ends = flag is not None and read_flag(flag)
            if flag is not None and not ends and state_of[next_state] not in sources:
                raise ValueError(f"{next_state!r} has no rows of its own. Fix the name, or set terminated.")
            p, r = probability_of(probability), reward_of(reward)
            table.add(state_of[state], action_of[action], p, state_of[next_state], r, ends)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None

    try:
        return table.to_mdp(_start(rows[0].state if initial is None else initial, state_of | table.states))
    except ValueError as error:
        merged = [
            f" {spelling!r} is read as {names.in_order[index]!r}."
            for index_of, names in ((state_of, table.states), (action_of, table.actions))
            for spelling, index in index_of.items()
            if spelling != names.in_order[index] and repr(names.in_order[index]) in str(error)
        ]
        raise ValueError(f"{error}{''.join(merged[:3])}") from None


def _start(initial: Any, state_of: dict[str, int]) -> dict[int, float]:
    chances = list(start_chances(initial))
    exact = all(str(name) in state_of for name, _ in chances)
    key = str if exact else name_key
    index_of = {key(spelling): index for spelling, index in state_of.items()}
    start: dict[int, float] = {}
    for name, p in chances:
        index = index_of.get(key(str(name)))
        if index is None:
            raise ValueError(f"the start state {name!r} is not in the table.")
        start[index] = start.get(index, 0) + p
    return start
