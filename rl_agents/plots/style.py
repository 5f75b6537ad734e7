"""What all pictures share: colours that colour-blind readers can tell apart, and names that stay text."""

from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's palette without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")


def line_style(index: int) -> dict[str, Any]:
    """Colour and dashes both change from line to line, so 28 lines differ and print in grey."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def literal(name: object) -> str:
    """`name` such that matplotlib shows it as typed, where it would read `$...$` as a formula."""
    return str(name).replace("$", r"\$")


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """`ax`, or the axes of a new figure of `size` inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # late: callers who bring their own axes need no window system

    return plt.subplots(figsize=size, layout="constrained")[1]
