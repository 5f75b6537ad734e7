"""One HTML file that walks through the course."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from html import escape
from importlib.metadata import version
from pathlib import Path
from string import Template
from urllib.parse import quote

import joblib
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer
from tqdm import tqdm

from rl_agents.demo.sections import Section, example_scripts, make_section
from rl_agents.experiments.processes import LOST, in_processes
from rl_agents.files import replacing

# More would cost more memory than they save time.
MAX_WORKERS = 4
_OPENING = b"<!doctype html>\n<!-- rlcourse demo "


def write_course_page(
    path: str | os.PathLike[str],
    sections: Iterable[str | Path] | None = None,
    *,
    overwrite: bool = False,
    progress: bool = True,
) -> Path:
    """Run the examples, and write their text, figures and code as one page that needs no other file.

    :param sections: names such as "cliff", or paths of your own scripts; by default, all the examples
    :param overwrite: whether to replace a file other than an unchanged page that this function wrote
    """
    path, scripts = Path(path), example_scripts(sections)
    check_writable(path, overwrite)
    body = _page(_sections(scripts, progress)).encode()
    check_writable(path, overwrite)
    with replacing(path) as file:
        file.write(_signed(body))
    return path


def _sections(scripts: list[Path], progress: bool) -> list[Section]:
    """Made in workers, where the scripts cannot take over the caller's pyplot."""
    # The later sections take longest, so they start first.
    arrivals, sections = (
        in_processes(make_section, reversed(scripts), min(joblib.cpu_count(), MAX_WORKERS)),
        {},
    )
    with contextlib.closing(arrivals):
        hidden = None if progress else True
        for script, section in tqdm(arrivals, "sections", len(scripts), leave=False, disable=hidden):
            if section is LOST:
                raise ChildProcessError(f"{script.name} crashed, or ran out of memory")
            sections[script] = section
    return [sections[script] for script in scripts]


def check_writable(path: Path, overwrite: bool = False) -> None:
    """Raise what `write_course_page` would raise about `path`."""
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} is not a file: name the page, as in {path / 'course.html'}")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"{path} cannot be written: {folder} is not a folder that you can write to")
    if path.exists() and not overwrite and not _is_our_page(path):
        raise FileExistsError(
            f"{path} exists, and is not a page as the demo wrote it. "
            "Choose another name, or pass --overwrite (in Python, overwrite=True)."
        )


def _signed(body: bytes) -> bytes:
    """The checksum tells a page that we may replace from one that someone has edited."""
    return b"%s%s -->\n%s" % (_OPENING, hashlib.sha256(body).hexdigest().encode(), body)


def _is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(len(_OPENING)) != _OPENING:
            return False
        head, body = _OPENING + file.readline(), file.read()
    return head + body == _signed(body)


def _page(sections: list[Section]) -> str:
    numbered = list(enumerate(sections, start=1))
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        contents="\n".join(
            f'<li><a href="#s{n}">{escape(section.title)}</a></li>' for n, section in numbered
        ),
        sections="\n".join(_section(n, section) for n, section in numbered),
        code_style=HtmlFormatter(style="xcode").get_style_defs(".highlight"),
        version=escape(version("rlcourse")),
    )


def _section(number: int, section: Section) -> str:
    source, name = section.script.read_text("utf-8-sig"), escape(section.script.name)
    return "\n".join(
        [
            f'<section id="s{number}">\n<h2>{number}. {escape(section.title)}</h2>',
            *(f"<p>{escape(paragraph)}</p>" for paragraph in section.paragraphs),
            *section.figures,
            f"<pre><samp>{escape(section.printed)}</samp></pre>" if section.printed else "",
            f"<details><summary>The code: {name}</summary>",
            f'<p><a download="{name}" href="data:text/x-python;charset=utf-8,{quote(source)}">Save {name}</a></p>',
            highlight(source, PythonLexer(), HtmlFormatter()),
            "</details>\n</section>",
        ]
    )
