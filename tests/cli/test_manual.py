import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["command-line.md", "experiments.md", "zoo.md"])
def test_the_manuals_commands_run(page, rlcourse):
    lines = re.findall(r"^rlcourse (.*)", (DOCS / page).read_text(encoding="utf-8"), re.MULTILINE)
    assert lines
    for line in lines:
        assert rlcourse(line.replace("--seeds 1000", "--seeds 2 --jobs 1"))
