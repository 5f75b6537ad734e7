from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.slow
def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")  # the kernel then draws inline, as it does for a student
    notebook = nbformat.read(DOCS / "tutorial.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell('import rl_agents\nrl_agents.watch(env="Football")'))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    shown = [output.get("data", {}) for output in outputs]
    html = "".join(data.get("text/html", "") for data in shown)
    assert sum("image/png" in data for data in shown) == 6  # and none for the sliders
    assert html.count('type="range"') == 2
    assert html.count('src="data:image/gif') == 1  # `watch` plays inline
    assert "start value 6.3" in html
    assert "<td>regret</td><td>0</td>" in html


def test_the_readme_picture_is_small():
    assert (DOCS / "images" / "playground.png").stat().st_size < 150_000
