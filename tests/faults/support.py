import shlex
from pathlib import Path

from rl_agents.cli import app

STORED = Path(__file__).with_name("stored") / "0.1.0"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def command(line):
    """The exit status of `rlcourse LINE`."""
    try:
        app(shlex.split(line))
    except SystemExit as end:
        return end.code
