"""Figures as HTML that needs no other file, for pages and notebooks alike."""

import base64
import io
from collections.abc import Sequence
from html import escape

from matplotlib.figure import Figure
from PIL import Image

DPI = 150
_CSS_DPI = 96

# Handlers are inline and find their elements by position, so a page can hold any number of sliders.
_SHOW = (
    "const images = this.closest('figure').querySelectorAll('img');"
    "images.forEach((image, k) => image.style.display = k == this.value ? '' : 'none');"
    "this.nextElementSibling.textContent = this.ariaValueText = images[this.value].dataset.label"
)
_PLAY = (
    "const slider = this.nextElementSibling;"
    "const go = k => { slider.value = k; slider.oninput() };"
    "const stop = () => { clearInterval(this.timer); this.timer = 0; this.textContent = 'Play' };"
    "if (this.timer) return stop();"
    "this.textContent = 'Pause';"
    "if (slider.value == slider.max) go(0);"
    "this.timer = setInterval(() => { go(+slider.value + 1); if (slider.value == slider.max) stop() }, 400)"
)


def photograph(figure: Figure, dpi: float = DPI) -> Image.Image:
    pixels = io.BytesIO()
    figure.savefig(pixels, format="tiff", dpi=dpi, facecolor="white", bbox_inches=figure.bbox_inches)
    return Image.open(pixels).convert("RGB")


def describe(figure: Figure) -> str:
    """The figure's titles, for those who cannot see it."""
    titles = [ax.get_title(side) for ax in figure.axes for side in ("left", "center")]
    return "; ".join(filter(None, [figure.get_suptitle(), *titles])) or "figure"


def _image(picture: Image.Image, description: str, label: str = "", shown: bool = True) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "webp", lossless=True, method=1, quality=0)  # under half the size of a PNG
    return (
        f'<img alt="{escape(description)}" data-label="{escape(label)}" width="{picture.width * _CSS_DPI // DPI}" '
        f'style="max-width:100%;{"" if shown else "display:none"}" '
        f'src="data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}">'
    )


def still(figure: Figure) -> str:
    return f"<figure>{_image(photograph(figure), describe(figure))}</figure>"


def slider(pictures: Sequence[Image.Image], labels: Sequence[str], description: str, shown: int) -> str:
    frames = enumerate(zip(pictures, labels, strict=True))
    images = "".join(
        _image(picture, f"{description}; {label}", label, k == shown) for k, (picture, label) in frames
    )
    return (
        f"<figure>{images}"
        '<figcaption style="display:flex;gap:1em;align-items:center;max-width:40em">'
        f'<button type="button" style="min-width:5em" onclick="{escape(_PLAY)}">Play</button>'
        f'<input type="range" min="0" max="{len(labels) - 1}" value="{shown}" autocomplete="off" '
        f'aria-label="{escape(description)}" style="flex:1;min-width:0" oninput="{escape(_SHOW)}">'
        f'<output style="width:{max(map(len, labels))}ch;white-space:nowrap">{escape(labels[shown])}</output>'
        "</figcaption></figure>"
    )
