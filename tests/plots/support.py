"""Reading a figure as a person would see it."""

from itertools import combinations
from unittest.mock import patch

from matplotlib.text import Text


def shown_texts(figure):
    """The texts that drawing really puts on the canvas."""
    drawn, draw = [], Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn.append(text)
        draw(text, renderer)

    with patch.object(Text, "draw", record):
        figure.canvas.draw()
    return list(dict.fromkeys(drawn))


def strings(figure):
    return [text.get_text() for text in shown_texts(figure)]


def faults(figure):
    """Texts that overlap or leave the figure, and axes that lack a label."""
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in shown_texts(figure)]
    found = [
        f"{a!r} overlaps {b!r}" for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)
    ]
    found += [f"{text!r} is cut off" for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    for ax in figure.axes:
        has_names = any(label.get_text()[:1].isalpha() for label in ax.get_yticklabels())
        shares_names = len(ax.get_shared_y_axes().get_siblings(ax)) > 1
        if ax.axison and not (ax.get_xlabel() and (ax.get_ylabel() or has_names or shares_names)):
            found.append(f"the axes {ax.get_title()!r} lack a label")
    return found
