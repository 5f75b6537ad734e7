"""What all pictures share: colours that colour-blind readers can tell apart, and names that stay text."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.transforms import offset_copy

Limits = tuple[float, float]

# Okabe and Ito's palette without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
COLOUR_MAP = colormaps["viridis"].with_extremes(bad="#D3E6F3")


def line_style(index: int) -> dict[str, Any]:
    """Colour and dashes both change from line to line, so 28 lines differ and print in grey."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def literal(name: object) -> str:
    """`name` such that matplotlib shows it as typed, where it would read `$...$` as a formula."""
    return str(name).replace("$", r"\$")


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0), projection: str | None = None) -> Axes:
    """`ax`, or the axes of a new figure of `size` inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # late: callers who bring their own axes need no window system

    return plt.subplots(figsize=size, layout="compressed", subplot_kw={"projection": projection})[1]


def number(value: float, digits: int = 3) -> str:
    """A short form with a real minus sign: 0.812, −13, 1,250, −∞."""
    if not math.isfinite(value):
        return "?" if math.isnan(value) else "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def signed(value: float) -> str:
    return "+" * bool(value > 0) + number(value)


def numbers(values: np.ndarray, scale: Normalize) -> list[str]:
    """Each value to the precision that the colour scale's size calls for, so that 1e-9 beside 1 is 0."""
    size = max(abs(scale.vmin or 0), abs(scale.vmax or 0))
    decimals = 2 - math.floor(math.log10(0.999 * size)) + (size > 1)
    return [number(value) for value in np.round(values, decimals)]


def span(values: np.ndarray) -> Limits:
    """The range of the finite values, never empty, and never so narrow that rounding would show."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    return (low, high) if high - low > 1e-9 * abs(low) else (low, low + max(1, abs(low)))


def colour_scale(values: np.ndarray, limits: Limits | None) -> Normalize:
    if limits is not None and not -math.inf < limits[0] < limits[1] < math.inf:
        raise ValueError(f"limits must be finite, the lower first, not {limits}.")
    return Normalize(*(span(values) if limits is None else limits))


def inks(fills: np.ndarray) -> np.ndarray:
    """Black or white, whichever is easier to read on each RGBA colour."""
    return np.where(fills[..., :3] @ [0.299, 0.587, 0.114] > 0.5, "black", "white")


def add_colour_bar(
    ax: Axes,
    scale: Normalize,
    label: str,
    values: np.ndarray,
    colours: Colormap = COLOUR_MAP,
    length: float = 1,
) -> Axes:
    """The bar belongs to `ax`, so it keeps the height of `ax` and goes when `ax` is cleared."""
    beside = offset_copy(ax.transAxes, ax.get_figure(root=True), x=8, units="points")
    bar = ax.inset_axes((1, (1 - length) / 2, 0.035, length), transform=beside)
    below, above = np.any(values < scale.vmin), np.any(values > scale.vmax)
    extend = ("neither", "min", "max", "both")[int(below) + 2 * int(above)]
    ax.figure.colorbar(ScalarMappable(scale, colours), cax=bar, label=label, extend=extend)
    return bar


def shortened(name: str, length: int = 24) -> str:
    """On one line, and without its middle if it is long: names tend to differ at their ends."""
    name = " ".join(name.split())
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"


def _wrapped(label: str) -> str:
    return textwrap.fill(label, 36, break_long_words=False)


def height_for_legend(labels: Iterable[object], least: float) -> float:
    """The inches that a figure needs for these labels beside its axes."""
    return max(least, 1.2 + sum(0.2 + 0.15 * _wrapped(str(label)).count("\n") for label in labels))


def add_legend(ax: Axes, handles: list[Any], title: str | None = None) -> None:
    """Beside `ax`, where it hides nothing, unless the figure has no layout engine to make room for it."""
    figure: Any = ax.get_figure(root=True)
    engine = figure.get_layout_engine()
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # Labels are listed, or matplotlib would drop one that starts with an underscore.
    labels = [_wrapped(handle.get_label()) for handle in handles]
    style: dict[str, Any] = {"title": title, "title_fontsize": "small", "fontsize": "small"}
    ax.legend(handles, labels, **style, **({} if engine is None else beside))


def join_legend(ax: Axes, handle: Any) -> None:
    """Add an entry to the legend of `ax`, which may have none yet."""
    if (legend := ax.get_legend()) is None:
        return add_legend(ax, [handle])
    earlier: list[Any] = list(legend.legend_handles)
    for entry, text in zip(earlier, legend.get_texts(), strict=True):
        entry.set_label(text.get_text())
    add_legend(ax, [*earlier, handle], legend.get_title().get_text() or None)
