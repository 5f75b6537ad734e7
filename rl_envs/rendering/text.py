"""The `ansi` pictures, and the words of the others. A large problem shows the states around the agent."""

from collections.abc import Sequence
from itertools import chain

from rl_envs.grid.model import Grid
from rl_envs.mdp import MDP

_SHOWN_STATES, _SHOWN_CELLS = 11, 32

_FIELD = """\
                              | {5} | field goal +3
                              +--+--+
+--------+-----+-----+-----+-----+-----+-----------+
| safety |     |     |     |           | touchdown |
|  {0}   | {1} | {2} | {3} |    {4}    |    {6}    |
|   -2   |     |     |     |           |    +7     |
+--------+-----+-----+-----+-----------+-----------+
"""


def of_states(mdp: MDP, state: int, action: int | None) -> str:
    shown = states_around(mdp, state)
    names = [("[{}]" if s == state else " {} ").format(name_of(s, mdp.state_names)) for s in shown]
    before, after = "... " * (shown.start > 0), " ..." * (shown.stop < mdp.n_states)
    return f"{before}{' '.join(names)}{after}\n{caption(mdp, state, action)}\n"


def of_football(mdp: MDP, state: int, action: int | None) -> str:
    spots = [f"({s})" if s == state else f" {s} " for s in range(mdp.n_states)]
    return _FIELD.format(*spots) + caption(mdp, state, action) + "\n"


def of_grid(grid: Grid, mdp: MDP, state: int, action: int | None) -> str:
    rows, columns = cells_around(grid, state)
    row, column = divmod(state, grid.shape[1])
    table = grid.symbol_array[grid.kinds[rows.start : rows.stop, columns.start : columns.stop]].tolist()
    table[row - rows.start][column - columns.start] = "@"
    if grid.is_windy:
        table.append([str(strength) for strength in grid.wind[columns].tolist()])
    lines = list(map(" ".join, table))
    if max(map(len, lines)) >= 2 * len(columns):
        width = max(map(len, chain.from_iterable(table)))
        lines = [" ".join(symbol.rjust(width) for symbol in symbols) for symbols in table]
    return "\n".join(lines) + " wind" * grid.is_windy + f"\n{caption(mdp, state, action)}\n"


def caption(mdp: MDP, state: int, action: int | None) -> str:
    words = f"state: {name_of(state, mdp.state_names)}"
    return words if action is None else f"{words}    last action: {name_of(action, mdp.action_names)}"


def name_of(index: int, names: Sequence[str] | None) -> str:
    """A name on one line and without control characters, which a terminal would obey."""
    name = str(index) if names is None else names[index]
    return name if name.isprintable() else "".join(c if c.isprintable() else " " for c in name)


def states_around(mdp: MDP, state: int) -> range:
    return _window(state, _SHOWN_STATES, mdp.n_states)


def cells_around(grid: Grid, state: int) -> tuple[range, range]:
    height, width = grid.shape
    return _window(state // width, _SHOWN_CELLS, height), _window(state % width, _SHOWN_CELLS, width)


def _window(centre: int, size: int, total: int) -> range:
    """At most `size` of `range(total)`, around `centre`."""
    first = max(0, min(centre - size // 2, total - size))
    return range(first, min(first + size, total))
