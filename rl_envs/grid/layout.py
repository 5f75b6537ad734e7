"""The text format of grid maps."""

import os
import re
from collections.abc import Sequence
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_envs.checks import whole_number
from rl_envs.grid.legend import BUILT_IN, SETTINGS, Cell, Legend
from rl_envs.grid.model import MAX_CELLS, Grid
from rl_envs.readers.text import text_of

Layout = str | PathLike[str] | Sequence[Any] | NDArray[Any]

_DEFINITION = re.compile(r"([^:=]+)[:=]\s*(.*)")
_FILE_NAME = re.compile(r"[^\n]*\w\.[a-z]{2,}|\S*\w[/\\]\w\S*")
_WRITE_A_DOT = "Write an open cell as '.', not as a blank."


def read_grid(layout: Layout, legend: Legend | None = None) -> Grid:
    """Read a map given as text, as a list of rows, or as the path of a text file."""
    legend = legend or Legend()
    if isinstance(layout, PathLike) or (isinstance(layout, str) and _names_a_file(layout)):
        with text_of(layout) as text:
            return _read_text(text, legend)
    if isinstance(layout, str):
        return _read_text(layout, legend)
    if _is_ordered(layout) and all(map(_is_ordered, layout)):
        return _read_text("\n".join(map(_row_as_text, layout)), legend)
    raise ValueError(f"layout must be a map's text, a list of its rows or a path, not {layout!r:.60}.")


def open_grid(size: Any) -> Grid:
    """A grid without walls that starts at the bottom left and has a +1 exit at the top right."""
    sides = tuple(size) if _is_ordered(size) else (size, size)
    if len(sides) != 2:
        raise ValueError(f"size must be one integer or (height, width), not {size!r}.")
    height, width = (whole_number("size", side, 1, MAX_CELLS) for side in sides)
    kinds = np.zeros(whole_number("size: the number of cells", height * width, 2, MAX_CELLS), np.int32)
    kinds[[-width, width - 1]] = 1, 2
    return _build_layout(kinds.reshape(height, width), {symbol: BUILT_IN[symbol] for symbol in ".S+"}, {})


def _is_ordered(items: Any) -> bool:
    return isinstance(items, Sequence) or (isinstance(items, np.ndarray) and items.ndim > 0)


def _names_a_file(text: str) -> bool:
    return "\n" not in text and len(text) < 250 and (bool(_FILE_NAME.fullmatch(text)) or os.path.isfile(text))


def _row_as_text(row: Any) -> str:
    """A row is text, or lists cells: symbols, numbers, or blanks, which here can only be open."""
    if isinstance(row, str | bytes):
        return row if isinstance(row, str) else row.decode()
    cells = (cell.decode() if isinstance(cell, bytes) else str(cell) for cell in row)
    return " ".join(cell.strip() or "." for cell in cells)


def _read_text(text: str, legend: Legend) -> Grid:
    lines = [line.partition("//")[0] for line in text.replace("−", "-").splitlines()]
    try:
        return _read_lines(lines, legend)
    except ValueError:
        if all(word in "".join(lines).lower() for word in ("state", "action")):
            raise ValueError(
                "This is not a grid map, but seems to list states and actions. Write it as CSV, with the columns "
                "state, action, next_state, probability and reward. Read that with MDP.from_csv, or on the "
                "command line give it a name that ends in .csv."
            ) from None
        raise


def _read_lines(lines: Sequence[str], legend: Legend) -> Grid:
    drawn = {}
    for number, line in enumerate(lines, start=1):
        if definition := _DEFINITION.fullmatch(line.strip()):
            try:
                legend.define(definition[1].rstrip(), definition[2])
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
        else:
            drawn[number] = line
    rows = _split_rows(drawn)
    whole_number("The number of cells", sum(map(len, rows.values())), 1, MAX_CELLS)
    cells = _look_up_symbols(rows, legend)
    for name in legend.cells.keys() - cells.keys():
        is_miscased = name.upper() in cells and name.upper() not in legend.cells
        if len(name) > 1 or is_miscased or name in legend.bare_numbers:
            raise ValueError(f"{name!r} is neither on the map nor one of {', '.join(SETTINGS)}.")
    code_of = {symbol: code for code, symbol in enumerate(cells)}
    kinds = np.fromiter(map(code_of.__getitem__, chain.from_iterable(rows.values())), np.int32)
    kinds = kinds.reshape(len(rows), -1)
    _refuse_unclear_exits(kinds, cells, legend, spaced=not isinstance(rows[min(rows)], str))
    return _build_layout(kinds, cells, legend.settings)


def _split_rows(lines: dict[int, str]) -> dict[int, Any]:
    """The cells of each row, by line number: a list, or a string where they are not spaced."""
    texts = {number: line.strip() for number, line in lines.items() if line.strip()}
    if not texts:
        raise ValueError("The map has no rows.")
    top, spaced = min(texts), all(len(text.split(maxsplit=1)) > 1 for text in texts.values())
    rows = {number: text.split() if spaced else text for number, text in texts.items()}
    if "\t" in texts[top]:
        margin = min(lines[number].index(text) for number, text in texts.items())
        for number in sorted(lines.keys() & range(top, max(texts) + 1)):
            line = lines[number][margin:]
            if "\t" in line and not all(map(str.strip, line.rstrip().split("\t"))):
                raise ValueError(f"line {number} has an empty cell. {_WRITE_A_DOT}")
    for number, row in rows.items():
        if len(row) != len(rows[top]):
            raise ValueError(
                f"line {top} has {len(rows[top])} cells, but line {number} has {len(row)}. If one is not a row of "
                f"the map, but a title or its size, start it with //. {_WRITE_A_DOT}"
            )
        if not spaced and " " in row:
            raise ValueError(
                f"line {number}, cell {row.index(' ') + 1} is blank. {_WRITE_A_DOT} "
                "Put spaces between all cells of the map or none, and start a title with //."
            )
        if "  " in texts[number] and _are_shifted(texts[number], texts[top]):
            raise ValueError(f"the cells of line {number} are not below those of line {top}. {_WRITE_A_DOT}")
    return rows


def _are_shifted(one: str, other: str) -> bool:
    """Equally long rows of one-character cells should have them in the same columns."""
    one, other = re.sub(r"\S", "x", one), re.sub(r"\S", "x", other)
    return len(one) == len(other) and one != other and "xx" not in f"{one} {other}"


def _look_up_symbols(rows: dict[int, Sequence[str]], legend: Legend) -> dict[str, Cell]:
    symbols, cells = dict.fromkeys(chain.from_iterable(rows.values())), {}
    for symbol in symbols:
        try:
            cells[symbol] = legend.look_up(symbol, symbols)
        except ValueError as error:
            number = next(number for number, row in rows.items() if symbol in row)
            raise ValueError(f"line {number}, cell {rows[number].index(symbol) + 1}: {error}") from None
    for number, row in rows.items():
        if isinstance(row, str) and "-" not in legend.cells and re.fullmatch(r"--+|\+--+\+", row):
            raise ValueError(f"line {number} may be a rule. Remove it, or add the line '-: exit, reward -1'.")
    return cells


def _refuse_unclear_exits(
    kinds: NDArray[np.int32], cells: dict[str, Cell], legend: Legend, spaced: bool
) -> None:
    """Other maps use numbers for floor, walls, costs and labels. These are the signs of that."""
    exits, starts = ({s for s, cell in cells.items() if cell.kind == kind} for kind in ("exit", "start"))
    numbers = {symbol for symbol in exits - legend.cells.keys() if symbol.upper() not in BUILT_IN}
    if not numbers:
        return

    def where(symbols: set[str]) -> NDArray[np.bool_]:
        return np.array([symbol in symbols for symbol in cells])[kinds]

    unsigned = where({symbol for symbol in numbers if symbol[0] not in "+-"})
    unclear = unsigned & _beside(unsigned)
    lacks_floor = all(cell.kind != "open" for cell in cells.values())
    if not spaced or (lacks_floor and (where(exits) & ~_beside(where(starts))).any()):
        unclear = where(numbers)
    if unclear.any():
        symbol = list(cells)[np.bincount(kinds[unclear]).argmax()]
        raise ValueError(
            f"{symbol!r} would be an exit that pays {symbol}, but may be floor, a wall or a label. Remove labels, "
            f"and say what each number is on a line such as '{symbol}: open', '{symbol}: wall' or "
            f"'{symbol}: exit, reward {symbol}'.{' For longer numbers, put spaces between cells.' * (not spaced)}"
        )


def _beside(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    padded = np.pad(marked, 1)
    return padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]


def _build_layout(kinds: NDArray[np.int32], cells: dict[str, Cell], settings: dict[str, Any]) -> Grid:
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


def _jump_targets(kinds: NDArray[np.int32], cells: dict[str, Cell]) -> NDArray[np.int32]:
    """For each symbol, the state to which it jumps, or -1."""
    state_of: dict[str | None, int] = {None: -1}
    if targets := [cell.jump for cell in cells.values() if cell.jump]:
        _, places, counts = np.unique(kinds, return_index=True, return_counts=True)
        state_of |= zip(cells, places, strict=True)
        count_of = dict(zip(cells, counts, strict=True))
        for symbol in targets:
            if (count := count_of.get(symbol, 0)) != 1:
                raise ValueError(f"A jump leads to {symbol!r}, which must mark one cell but marks {count}.")
            if cells[symbol].kind in ("wall", "cliff"):
                raise ValueError(f"A jump leads to {symbol!r}, which is a {cells[symbol].kind}.")
    return np.array([state_of[cell.jump] for cell in cells.values()], np.int32)
