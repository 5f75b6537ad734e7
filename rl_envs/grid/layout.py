"""The text format of grid maps."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_envs.grid.model import MAX_CELLS, Grid
from rl_envs.grid.spacing import WRITE_A_DOT, refuse_blank_cells
from rl_envs.options import whole_number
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
_DEFINITION = re.compile(r"([^:=]+?)\s*[:=]\s*(.*)")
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
    if isinstance(layout, Iterable) and all(isinstance(row, str) for row in layout):
        return _parse(list(layout))
    raise ValueError(
        f"layout must be a map's text, a list of its rows or a path, not {type(layout).__name__}."
    )


def open_grid(size: int | Sequence[int]) -> Grid:
    """A grid without walls that starts at the bottom left and has a +1 exit at the top right."""
    sides = tuple(size) if isinstance(size, Iterable) else (size, size)
    if len(sides) != 2:
        raise ValueError(f"size must be one integer or (height, width), not {size!r}.")
    height, width = (whole_number("size", side, 1, MAX_CELLS) for side in sides)
    kinds = np.zeros(whole_number("The number of cells", height * width, 2, MAX_CELLS), np.int32)
    kinds[[-width, width - 1]] = 1, 2
    return _build(kinds.reshape(height, width), {symbol: _BUILT_IN[symbol] for symbol in ".S+"}, {})


def _names_a_file(text: str) -> bool:
    return "\n" not in text and len(text) < 250 and (bool(_FILE_NAME.fullmatch(text)) or Path(text).is_file())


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
                _define(definition[1], definition[2], legend, settings)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
        else:
            unstripped[number] = line
            if line.strip():
                rows[number] = line.strip()
    if not rows:
        raise ValueError("The map has no rows.")
    top, bottom = min(rows), max(rows)
    refuse_blank_cells({number: line for number, line in unstripped.items() if top <= number <= bottom})

    spaced = any(len(row.split(maxsplit=1)) > 1 for row in rows.values())
    cells: dict[str, _Cell] = {}
    codes: dict[str, int] = {}
    kinds: list[NDArray[np.int32]] = []
    for number, row in rows.items():
        symbols = row.split() if spaced else row
        whole_number("The number of cells", len(rows) * len(symbols), 1, MAX_CELLS)
        for symbol in dict.fromkeys(symbols):
            if symbol not in cells:
                cells[symbol] = _look_up(
                    symbol, legend, spaced, f"line {number}, cell {symbols.index(symbol) + 1}"
                )
                codes[symbol] = len(codes)
        kinds.append(np.fromiter(map(codes.__getitem__, symbols), np.int32, len(symbols)))
        if len(symbols) != kinds[0].size:
            raise ValueError(
                f"line {number} has {len(symbols)} cells, but line {next(iter(rows))} has {kinds[0].size}. "
                + WRITE_A_DOT
            )
    for name in legend:
        if name not in cells and (len(name) > 1 or name.upper() in cells.keys() - legend.keys()):
            raise ValueError(f"{name!r} is neither on the map nor one of {', '.join(_SETTINGS)} and wind.")
    return _build(np.stack(kinds), cells, settings)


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


def _look_up(symbol: str, legend: dict[str, _Cell], spaced: bool, place: str) -> _Cell:
    if cell := legend.get(symbol):
        return cell
    if any(cell.jump == symbol for cell in legend.values()):
        return _BUILT_IN.get(symbol, _Cell())
    if cell := _BUILT_IN.get(symbol.upper()):
        return legend.get(symbol.upper(), cell)
    if not spaced and symbol.isdigit():
        raise ValueError(f"{place}: to write an exit as a number, put spaces between the cells.")
    try:
        reward = parse_number(symbol)
    except ValueError:
        if len(symbol) > 1 and set(symbol) <= _BUILT_IN.keys() | legend.keys():
            raise ValueError(
                f"{place}: {symbol!r} is read as one cell, because the map has spaces in it. {WRITE_A_DOT} "
                "Put spaces between all cells or none."
            ) from None
        if re.search("[,;|]", symbol):
            raise ValueError(f"{place}: separate cells with spaces or tabs, not as in {symbol!r}.") from None
        raise ValueError(
            f"{place}: unknown symbol {symbol!r}. Use . (open), # (wall), S (start), + or - (exit), "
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
    targets = [-1 if cell.jump is None else _jump_target(cell.jump, kinds, cells) for cell in cells.values()]
    return Grid(
        *(tuple(cells), kinds, walls, starts, exits, cliffs),
        rewards=np.array([cell.reward for cell in cells.values()], np.float64)[kinds],
        jumps=np.array(targets, np.int32)[kinds],
        wind=np.clip(wind, -height - 1, height + 1).astype(np.int64),
        **settings,
    )


def _jump_target(symbol: str, kinds: NDArray[np.int32], cells: dict[str, _Cell]) -> int:
    states = np.flatnonzero(kinds == list(cells).index(symbol)) if symbol in cells else np.empty(0)
    if states.size != 1:
        raise ValueError(f"A jump leads to {symbol!r}, which must mark one cell but marks {states.size}.")
    if cells[symbol].kind in ("wall", "cliff"):
        raise ValueError(f"A jump leads to {symbol!r}, which is a {cells[symbol].kind}.")
    return int(states[0])
