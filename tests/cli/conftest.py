import json
import shlex

import pytest
from typer.testing import CliRunner

from rl_agents.cli import app


@pytest.fixture
def rlcourse(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and returns its JSON or its text."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in line else result.output

    return run
