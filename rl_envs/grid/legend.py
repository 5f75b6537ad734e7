"""What the symbols of a map mean, and the lines that define symbols and settings."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from rl_envs.readers.text import parse_number

SETTINGS = ("slip", "step_reward", "bump_reward", "wind", "exits_pay")


@dataclass(frozen=True)
class Cell:
    kind: str = "open"
    reward: float = 0.0
    jump: str | None = None


# F, H and G make FrozenLake's maps readable as they are.
BUILT_IN = {
    ".": Cell(),
    "F": Cell(),
    "#": Cell("wall"),
    "S": Cell("start"),
    "C": Cell("cliff", -100),
    "H": Cell("exit"),
    "G": Cell("exit", 1),
    "+": Cell("exit", 1),
    "-": Cell("exit", -1),
}
_KINDS = {BUILT_IN[symbol].kind: BUILT_IN[symbol] for symbol in ".#SHC"}


class Legend:
    def __init__(self) -> None:
        self.cells: dict[str, Cell] = {}
        self.settings: dict[str, Any] = {}
        self.bare_numbers: set[str] = set()  # such as `r = -1`, which may be meant as a setting
        self._jump_targets: set[str | None] = set()

    def define(self, name: str, text: str) -> None:
        key = re.sub(r"[\s-]+", "_", name.lower())
        if key in self.settings or name in self.cells:
            raise ValueError(f"{name!r} is defined twice.")
        if key == "wind":
            self.settings[key] = [parse_number(strength) for strength in text.replace(",", " ").split()]
            if not all(strength.is_integer() for strength in self.settings[key]):
                raise ValueError(f"wind takes a whole number for each column, not {text!r}.")
        elif key == "exits_pay":
            self.settings[key] = text.strip().lower()
        elif key in SETTINGS:
            self.settings[key] = parse_number(text)
        else:
            self.cells[name] = _read_meaning(name, text)
            self._jump_targets.add(self.cells[name].jump)
            self.bare_numbers |= {name} if re.match(r"[-+.\d]", text) else set()

    def look_up(self, symbol: str, on_map: Collection[str]) -> Cell:
        """What `symbol` means, among the symbols `on_map`."""
        if symbol in self.cells:
            return self.cells[symbol]
        if symbol in self._jump_targets:
            return BUILT_IN.get(symbol, Cell())
        capital = symbol.upper()
        if capital == "F" and "." in on_map:
            raise ValueError(f"is {symbol!r} floor, like '.', or a finish? {_add(symbol, 'open', 'exit')}")
        if capital in BUILT_IN:
            # A small letter among capitals may as well be a coin, a heart or gold.
            among_capitals = capital in on_map or (capital not in "SG" and any(map(str.isupper, on_map)))
            if symbol != capital and (among_capitals or symbol == "c"):
                kind = BUILT_IN[capital].kind
                raise ValueError(
                    f"{symbol!r} may not mean {capital!r}. {_add(symbol, kind, 'open, reward 1')}"
                )
            return self.cells.get(capital, BUILT_IN[capital])
        try:
            return Cell("exit", parse_number(symbol))
        except ValueError:
            raise ValueError(
                f"unknown symbol {symbol!r}. Use . (open), # (wall), S (start), + or - (exit), C (cliff) or a "
                f"number (exit), or define it on a line such as '{symbol}: reward 5'. Put spaces or tabs between "
                "all cells or none, and no commas. Titles and comments start with //."
            ) from None


def _add(symbol: str, one: str, other: str) -> str:
    return f"Add the line '{symbol}: {one}' or '{symbol}: {other}'."


def _read_meaning(name: str, text: str) -> Cell:
    """For example `exit, reward 5` or `jump to a, reward 10`."""
    found = re.fullmatch(
        rf"(?:(?P<kind>{'|'.join(_KINDS)}))?[\s,]*(?:jump\s+(?:to\s+)?(?P<jump>[^\s,]+))?"
        r"[\s,]*(?:(?:reward\s*)?(?P<reward>[-+.\d]\S*))?",
        text,
        re.IGNORECASE,
    )
    if not found or not text or len(name.split()) > 1:
        raise ValueError(
            f"cannot read '{name}: {text}'. Set one of {', '.join(SETTINGS)}, or define a symbol as "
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


def _usual_cell(name: str, reward: float) -> Cell:
    """What a symbol that is given only a reward stays, unless it may as well be a coin, gold or a swamp."""
    is_number = re.fullmatch(r"[-+]?\.?\d[\d.]*", name)
    cell = _KINDS["exit"] if is_number else BUILT_IN.get(name.upper(), Cell())
    if cell.kind != "open" and (name not in BUILT_IN or (cell.kind == "cliff" and reward > 0)):
        raise ValueError(
            f"say what {name!r} is: '{name}: {cell.kind}, reward {reward:g}' or '{name}: open, reward {reward:g}'."
        )
    return cell
