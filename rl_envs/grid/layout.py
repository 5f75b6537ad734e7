"""The text format of grid maps."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_envs.checks import whole_number
from rl_envs.grid.misreadings import WRITE_A_DOT, refuse_blank_cells, refuse_labels, refuse_rules
from rl_envs.grid.model import MAX_CELLS, Grid
from rl_envs.readers.csv_rows import is_table
from rl_envs.readers.text import parse_number, read_text

Layout = str | PathLike[str] | Sequence[str]


@dataclass(frozen=True)
class _Cell:
    kind: str = "open"
    reward: float = 0.0
    jump: str | None = None


_KINDS = {
    "open": _Cell(),
    "wall": _Cell("wall"),
    "start": _Cell("start"),
    "exit": _Cell("exit"),
    "cliff": _Cell("cliff", -100),
}
# F, H and G make FrozenLake's maps readable as they are.
_BUILT_IN = {
    ".": _KINDS["open"],
    "F": _KINDS["open"],
    "#": _KINDS["wall"],
    "S": _KINDS["start"],
    "C": _KINDS["cliff"],
    "H": _KINDS["exit"],
    "G": _Cell("exit", 1),
    "+": _Cell("exit", 1),
    "-": _Cell("exit", -1),
}
_SETTINGS = ("slip", "step_reward", "bump_reward")
_DEFINITION = re.compile(r"([^:=]+)[:=]\s*(.*)")
_FILE_NAME = re.compile(r"[^\n]*\w\.[a-z]{2,}|\S*\w[/\\]\w\S*")


def read_grid(layout: Layout) -> Grid:
    """Read a map given as text, as a list of rows, or as the path of a text file."""
    if isinstance(layout, PathLike) or (isinstance(layout, str) and _names_a_file(layout)):
        try:
            return _parse(read_text(layout).splitlines())
        except ValueError as error:
            raise ValueError(f"{Path(layout).name}: {error}") from None
    if isinstance(layout, str):
        return _parse(layout.splitlines())
    if _is_ordered(layout) and all(isinstance(row, str) for row in layout):
        return _parse(list(layout))
    raise ValueError(
        f"layout must be a map's text, a list of its rows or a path, not {type(layout).__name__}."
    )


def open_grid(size: Any) -> Grid:
    """A grid without walls that starts at the bottom left and has a +1 exit at the top right."""
    sides = tuple(size) if _is_ordered(size) else (size, size)
    if len(sides) != 2:
        raise ValueError(f"size must be one integer or (height, width), not {size!r}.")
    height, width = (whole_number("size", side, 1, MAX_CELLS) for side in sides)
    kinds = np.zeros(whole_number("size: the number of cells", height * width, 2, MAX_CELLS), np.int32)
    kinds[[-width, width - 1]] = 1, 2
    return _build(kinds.reshape(height, width), {symbol: _BUILT_IN[symbol] for symbol in ".S+"}, {})


def _is_ordered(items: Any) -> bool:
    return isinstance(items, Sequence) or (isinstance(items, np.ndarray) and items.ndim > 0)


def _names_a_file(text: str) -> bool:
    return "\n" not in text and len(text) < 250 and (bool(_FILE_NAME.fullmatch(text)) or os.path.isfile(text))


def _parse(lines: Sequence[str]) -> Grid:
    try:
        return _parse_map([line.partition("//")[0].replace("−", "-") for line in lines])
    except ValueError:
        if is_table("\n".join(lines)):
            raise ValueError(
                "This is a table of outcomes, not a map. Read it with MDP.from_csv, or on the command line "
                "give it a name that ends in .csv."
            ) from None
        raise


def _parse_map(lines: Sequence[str]) -> Grid:
    rows: dict[int, str] = {}
    unstripped: dict[int, str] = {}
    legend: dict[str, _Cell] = {}
    settings: dict[str, Any] = {}
    for number, line in enumerate(lines, start=1):
        if definition := _DEFINITION.fullmatch(line.strip()):
            try:
                _define(definition[1].rstrip(), definition[2], legend, settings)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
        else:
            unstripped[number] = line
            if line.strip():
                rows[number] = line.strip()
    if not rows:
        raise ValueError("The map has no rows.")
    if "-" not in legend:
        refuse_rules(rows)
    top, bottom = min(rows), max(rows)
    refuse_blank_cells({number: line for number, line in unstripped.items() if top <= number <= bottom})
    kinds, cells = _read_cells(rows, legend)
    for name in legend:
        if name not in cells and (len(name) > 1 or (name.upper() in cells and name.upper() not in legend)):
            raise ValueError(f"{name!r} is neither on the map nor one of {', '.join(_SETTINGS)} and wind.")
    return _build(kinds, cells, settings)


def _read_cells(
    lines: dict[int, str], legend: dict[str, _Cell]
) -> tuple[NDArray[np.int32], dict[str, _Cell]]:
    """What each symbol means, and for each cell which of them it has."""
    spaced = any(len(line.split(maxsplit=1)) > 1 for line in lines.values())
    rows = {number: line.split() if spaced else line for number, line in lines.items()}
    top = next(iter(rows))
    width = len(rows[top])
    whole_number("The number of cells", sum(map(len, rows.values())), 1, MAX_CELLS)
    symbols = dict.fromkeys(chain.from_iterable(rows.values()))
    targets = {cell.jump for cell in legend.values()}
    cells = {}
    for symbol in symbols:
        try:
            cells[symbol] = _look_up(symbol, legend, spaced, symbol in targets)
        except ValueError as error:
            number = next(number for number, row in rows.items() if symbol in row)
            raise ValueError(f"line {number}, cell {rows[number].index(symbol) + 1}: {error}") from None
    for number, row in rows.items():
        if len(row) != width:
            raise ValueError(f"line {number} has {len(row)} cells, but line {top} has {width}. {WRITE_A_DOT}")
    if spaced:
        refuse_labels(rows, legend)
    codes = {symbol: code for code, symbol in enumerate(symbols)}
    kinds = np.fromiter(map(codes.__getitem__, chain.from_iterable(rows.values())), np.int32)
    return kinds.reshape(-1, width), cells


def _define(name: str, text: str, legend: dict[str, _Cell], settings: dict[str, Any]) -> None:
    key = re.sub(r"[\s-]+", "_", name.lower())
    if key in settings or name in legend:
        raise ValueError(f"{name!r} is defined twice.")
    if key in _SETTINGS:
        settings[key] = parse_number(text)
    elif key == "wind":
        settings[key] = [parse_number(strength) for strength in text.replace(",", " ").split()]
        if not all(strength.is_integer() for strength in settings[key]):
            raise ValueError(f"wind takes a whole number for each column, not {text!r}.")
    else:
        legend[name] = _read_meaning(name, text)


def _read_meaning(name: str, text: str) -> _Cell:
    """For example `exit, reward 5` or `jump to a, reward 10`."""
    found = re.fullmatch(
        rf"(?:(?P<kind>{'|'.join(_KINDS)}))?[\s,]*(?:jump\s+(?:to\s+)?(?P<jump>[^\s,]+))?"
        r"[\s,]*(?:(?:reward\s*)?(?P<reward>[-+−.\d]\S*))?",
        text,
        re.IGNORECASE,
    )
    if not found or not text or len(name.split()) > 1:
        raise ValueError(
            f"cannot read '{name}: {text}'. Set {', '.join(_SETTINGS)} or wind, or define a symbol as "
            f"{', '.join(_KINDS)} or 'jump to X', and/or 'reward N'. Comments start with //."
        )
    reward = parse_number(found["reward"]) if found["reward"] else None
    if found["kind"] or found["jump"]:
        cell = replace(_KINDS[(found["kind"] or "open").lower()], jump=found["jump"])
    else:
        cell = _usual_cell(name, reward or 0)
    if cell.jump and cell.kind not in ("open", "start"):
        raise ValueError(f"{name!r} cannot be both a jump and of kind {cell.kind}.")
    if cell.kind == "wall" and reward:
        raise ValueError(f"{name!r} is a wall, which is never entered. Write 'bump_reward: {reward:g}'.")
    return cell if reward is None else replace(cell, reward=reward)


def _usual_cell(name: str, reward: float) -> _Cell:
    """What a symbol that is given only a reward stays, unless it may as well be a coin, gold or a swamp."""
    is_number = re.fullmatch(r"[-+]?\.?\d[\d.]*", name)
    cell = _KINDS["exit"] if is_number else _BUILT_IN.get(name.upper(), _Cell())
    if cell.kind != "open" and (name not in _BUILT_IN or (cell.kind == "cliff" and reward > 0)):
        raise ValueError(
            f"say what {name!r} is: '{name}: {cell.kind}, reward {reward:g}' or '{name}: open, reward {reward:g}'."
        )
    return cell


def _look_up(symbol: str, legend: dict[str, _Cell], spaced: bool, is_target: bool) -> _Cell:
    if cell := legend.get(symbol):
        return cell
    if is_target:
        return _BUILT_IN.get(symbol, _Cell())
    if cell := _BUILT_IN.get(symbol.upper()):
        return legend.get(symbol.upper(), cell)
    if not spaced and symbol.isdigit():
        raise ValueError("to write an exit as a number, put spaces between the cells.")
    try:
        reward = parse_number(symbol)
    except ValueError:
        if len(symbol) > 1 and set(symbol) <= _BUILT_IN.keys() | legend.keys():
            raise ValueError(
                f"{symbol!r} is read as one cell, because the map has spaces in it. {WRITE_A_DOT} "
                "Put spaces between all cells or none."
            ) from None
        if re.search("[,;|]", symbol):
            raise ValueError(f"separate cells with spaces or tabs, not as in {symbol!r}.") from None
        raise ValueError(
            f"unknown symbol {symbol!r}. Use . (open), # (wall), S (start), + or - (exit), "
            f"C (cliff) or a number (exit), or define it on a line such as '{symbol}: reward 5'. "
            "Titles and comments start with //."
        ) from None
    return _Cell("exit", reward)


def _build(kinds: NDArray[np.int32], cells: dict[str, _Cell], settings: dict[str, Any]) -> Grid:
    height, width = kinds.shape
    walls, starts, exits, cliffs = (
        np.array([cell.kind == kind for cell in cells.values()])[kinds]
        for kind in ("wall", "start", "exit", "cliff")
    )
    if not starts.any():
        raise ValueError("The map has no start: mark at least one cell S.")
    wind = settings.pop("wind", np.zeros(width))
    if len(wind) != width:
        raise ValueError(f"wind has {len(wind)} numbers, but the map has {width} columns.")
    return Grid(
        *(tuple(cells), kinds, walls, starts, exits, cliffs),
        rewards=np.array([cell.reward for cell in cells.values()], np.float64)[kinds],
        jumps=_jump_targets(kinds, cells)[kinds],
        wind=np.clip(wind, -height - 1, height + 1).astype(np.int64),
        **settings,
    )


def _jump_targets(kinds: NDArray[np.int32], cells: dict[str, _Cell]) -> NDArray[np.int32]:
    """For each symbol, the state to which it jumps, or -1."""
    states = np.full(len(cells), -1, np.int32)
    jumps = {code: cell.jump for code, cell in enumerate(cells.values()) if cell.jump}
    if not jumps:
        return states
    counts = dict(zip(cells, np.bincount(kinds.ravel()).tolist(), strict=True))
    last_state = np.empty(len(cells), np.int32)
    last_state[kinds.ravel()] = np.arange(kinds.size)
    state_of = dict(zip(cells, last_state, strict=True))
    for code, symbol in jumps.items():
        if (count := counts.get(symbol, 0)) != 1:
            raise ValueError(f"A jump leads to {symbol!r}, which must mark one cell but marks {count}.")
        if cells[symbol].kind in ("wall", "cliff"):
            raise ValueError(f"A jump leads to {symbol!r}, which is a {cells[symbol].kind}.")
        states[code] = state_of[symbol]
    return states
