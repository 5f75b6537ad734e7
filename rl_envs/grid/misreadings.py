"""What would read as a map, but not as the one that was meant: blank cells, rules and labels."""

import re
from collections.abc import Container, Mapping, Sequence

import numpy as np

WRITE_A_DOT = "Write an open cell as '.', not as a blank."
_RULE = re.compile(r"-{2,}|\+-{2,}\+")


def refuse_rules(rows: dict[int, str]) -> None:
    for number, row in rows.items():
        if _RULE.fullmatch(row):
            raise ValueError(
                f"line {number} may be a rule or a row of exits. Remove it if it is a rule; "
                "if not, add the line '-: exit, reward -1'."
            )


def refuse_labels(rows: Mapping[int, Sequence[str]], defined: Container[str]) -> None:
    """The numbers of columns or rows, written along an edge, would be exits that pay them."""
    numbers = list(rows)
    edges = {f"line {number}": list(rows[number]) for number in (numbers[0], numbers[-1])}
    edges |= {
        f"the {side} column": [row[i] for row in rows.values()] for side, i in (("first", 0), ("last", -1))
    }
    for edge, symbols in edges.items():
        if len(symbols) < 3 or not symbols[1].isdecimal() or symbols[1] in defined:
            continue
        counts = [str(i) for i in range(len(symbols) + 1)]
        if any(order in (counts[:-1], counts[1:]) for order in (symbols, symbols[::-1])):
            raise ValueError(
                f"{edge} may be labels or exits. Remove it if it is labels; "
                f"if not, write +{symbols[1]} for {symbols[1]}."
            )


def refuse_blank_cells(lines: dict[int, str]) -> None:
    """`lines` holds the map's rows by line number, unstripped, and the empty lines among them."""
    rows = {number: line for number, line in lines.items() if line.strip()}
    if any("\t" in row.strip() for row in rows.values()):
        margin = min(row.removesuffix(row.lstrip()).count("\t") for row in rows.values())
        for number, line in lines.items():
            if number in rows or line.count("\t") > margin:
                cells = [cell.strip() for cell in (line.rstrip() or line).split("\t")[margin:]]
                if "" in cells:
                    raise ValueError(f"line {number}, cell {cells.index('') + 1} is empty. {WRITE_A_DOT}")
    elif len(set(map(len, rows.values()))) == 1:
        # Equally long rows of equally many one-character cells should have them in the same columns.
        numbers = list(rows)
        first = numbers[0]
        spaces = np.array(list(rows.values())).view(np.uint32).reshape(len(rows), -1) == ord(" ")
        for number in map(numbers.__getitem__, np.flatnonzero((spaces != spaces[0]).any(axis=1))):
            if _one_character_cells(rows[number]) and _one_character_cells(rows[first]):
                raise ValueError(
                    f"the cells of line {number} are not below those of line {first}. {WRITE_A_DOT}"
                )


def _one_character_cells(row: str) -> bool:
    words = row.split()
    return len(words) == 1 or max(map(len, words)) == 1
