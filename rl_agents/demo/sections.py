"""Running an example, and keeping what it says, prints and draws."""

import contextlib
import functools
import io
import os
import runpy
import sys
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import rl_agents
from rl_agents.naming.spelling import find_name

_PACKAGE = Path(rl_agents.__file__).parent
# A wheel carries the examples inside the package; a checkout has them beside it.
EXAMPLES = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent / "examples"


class Section(NamedTuple):
    """`figures` are HTML, and all else is plain text."""

    script: Path
    title: str
    paragraphs: list[str]
    printed: str
    figures: list[str]


def example_scripts(sections: Iterable[str | Path] | None = None) -> list[Path]:
    """The scripts of all sections or of the named ones, such as "cliff". A path to a script is kept."""
    scripts = sorted(EXAMPLES.glob("[0-9]*_*.py"))
    if sections is None:
        return scripts
    chosen = [
        _find(section, scripts) for section in ([sections] if isinstance(sections, str | Path) else sections)
    ]
    if not chosen:
        raise ValueError("A page needs at least one section.")
    return list(dict.fromkeys(chosen))


def _find(section: str | Path, scripts: list[Path]) -> Path:
    if Path(section).suffix == ".py":
        return Path(section).resolve(strict=True)
    by_name = {script.stem.partition("_")[2]: script for script in scripts}
    return by_name[find_name("section", str(section), by_name)]


def run_script(script: Path) -> tuple[dict[str, Any], str]:
    """The script's variables and what it printed. Its figures are then pyplot's only ones, in no window."""
    import matplotlib.pyplot as plt

    plt.close("all")
    plt.switch_backend("agg")
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
        return runpy.run_path(str(script), run_name="__main__"), printed.getvalue()


# A worker goes on to other scripts, and one may have changed the folder.
_starting_folder = functools.cache(os.getcwd)


def make_section(script: Path) -> Section:
    """Run `script` as `python script` would. Meant for a worker process.

    The docstring gives the title and the text. An `Animation` that is kept in a variable gets a slider.
    """
    import matplotlib.pyplot as plt

    from rl_agents.plots import Animation, markup

    plt.rcdefaults()  # the layouts are made for matplotlib's own fonts and sizes
    os.chdir(_starting_folder())
    sys.path.insert(0, str(script.parent))
    try:
        variables, printed = run_script(script)
        sliders = {value.figure: value for value in variables.values() if isinstance(value, Animation)}
        figures = [
            sliders[figure].to_html() if figure in sliders else markup.still(figure)
            for figure in map(plt.figure, plt.get_fignums())
        ]
    except (Exception, SystemExit) as error:  # a user's script can fail in any way
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(script)]
        place = f", line {lines[-1]}" if lines else ""
        raise ValueError(f"{script.name}{place}: {type(error).__name__}: {error}") from error
    title, *paragraphs = (
        " ".join(text.split()) for text in (variables["__doc__"] or script.stem).strip().split("\n\n")
    )
    return Section(script, title, paragraphs, printed, figures)
