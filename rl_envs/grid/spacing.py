"""Blank cells in a map, which splitting at white space would drop."""

import numpy as np

WRITE_A_DOT = "Write an open cell as '.', not as a blank."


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
        first = next(iter(rows))
        spaces = np.frombuffer(rows[first].encode("utf-32-le"), np.uint32) == ord(" ")
        for number, row in rows.items():
            here = np.frombuffer(row.encode("utf-32-le"), np.uint32) == ord(" ")
            if (here != spaces).any() and _one_character_cells(row) and _one_character_cells(rows[first]):
                raise ValueError(
                    f"the cells of line {number} are not below those of line {first}. {WRITE_A_DOT}"
                )


def _one_character_cells(row: str) -> bool:
    words = row.split()
    return len(words) == 1 or max(map(len, words)) == 1
