import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest
from typer.testing import CliRunner

from rl_agents import write_course_page
from rl_agents.cli import app
from rl_agents.demo.book import figure_scripts
from rl_agents.demo.course import example_scripts
from tests.examples.support import Page

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
OWN_SCRIPT = '''"""<b> & $title

<script>alert(1)</script>
"""
import matplotlib.pyplot as plt
from rl_agents import plots
from rl_envs import MDP

mdp = MDP.from_arrays([[[0, 1]], [[1, 0]]], [[0], [1]], state_names=["<b>", "$x^$"])
print(*mdp.state_names, "</samp>")
ax = plt.subplots()[1]
draw = lambda name: plots.state_graph(mdp, ax=ax).set_title('"><b>')
slider = plots.Animation(draw, mdp.state_names, ax=ax)
'''


def demo(*arguments):
    return CliRunner().invoke(app, ["demo", *map(str, arguments)])


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(OWN_SCRIPT)
    return tmp_path / "mine.py"


def test_the_demo_prints_learned_values_beside_exact_ones_and_writes_a_page(script):
    result = demo("--section", "Football")
    assert result.exit_code == 0, result.output
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["3", "6.3", "6.3"] in rows
    assert ["0", "0.38742", "0.38742"] in rows
    assert "GridWorld" in result.stdout

    page = Page("rlcourse-demo.html")
    assert "The first plays write 0, 3, 2.7" in page.text
    assert (len(page.all("figure")), len(page.all("img"))) == (3, int(page.all("input")[0]["max"]) + 3)
    links = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert unquote(page.all("a")[-1]["href"].partition(",")[2]) == example_scripts("football")[0].read_text(
        "utf-8"
    )


def test_json_without_a_page(script):
    result = json.loads(demo("--no-page", "--json").stdout)
    for problem in result["problems"]:
        assert problem["learned"] == pytest.approx(problem["exact"], abs=0.05)
        assert problem["regret"] < 0.01
    assert (len(result["problems"]), result["page"], os.listdir()) == (3, None, ["mine.py"])


def test_a_users_text_stays_text(script):
    page = Page(write_course_page("page.html", [script]))
    assert not page.all("b") + page.all("script")
    assert all(
        text in page.text for text in ("1. <b> & $title", "<script>alert(1)</script>", "<b> $x^$ </samp>")
    )
    assert [image["alt"] for image in page.all("img")] == ['"><b>; <b>', '"><b>; $x^$']


def test_only_an_unchanged_page_of_ours_is_replaced(script):
    path = write_course_page("page.html", [script])
    script.write_text('"""Second"""')
    assert "Second" in Page(write_course_page(path, [script])).text
    for content in path.read_bytes().replace(b"Second", b"Edited"), b"my homework", b"":
        path.write_bytes(content)
        result = demo("--output", path, "--section", script)
        assert (result.exit_code, result.stdout, path.read_bytes()) == (2, "", content)
        assert "--overwrite" in result.stderr
    assert "Second" in Page(write_course_page(path, [script], overwrite=True)).text


def test_a_file_that_appears_meanwhile_is_kept(script):
    script.write_text(f"open({str(script.with_name('page.html'))!r}, 'w').write('mine')")
    with pytest.raises(FileExistsError):
        write_course_page("page.html", [script])
    assert Path("page.html").read_text() == "mine"


def test_scripts_run_in_the_callers_folder_and_see_their_neighbours(script):
    Path("number.txt").write_text("41")
    Path("helper.py").write_text("ONE = 1")
    script.write_text("import helper\nprint(int(open('number.txt').read()) + helper.ONE)")
    assert "42" in Page(write_course_page("page.html", [script])).text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--section", "clif"], "Did you mean cliff?"),
        (["--section", "absent.py"], "absent.py"),
        (["--output", "."], "is not a file"),
        (["--output", "mine.py/page.html"], "is not a folder"),
    ],
)
def test_mistakes_are_named_before_any_work(script, arguments, message):
    result = demo(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_failing_script_is_named_and_the_old_page_stays(script):
    script.write_text("x = 1")
    before = write_course_page("page.html", [script]).read_bytes()
    script.write_text("x = 1\nprint(y)")
    with pytest.raises(ValueError, match=r"mine\.py, line 2: NameError"):
        write_course_page("page.html", [script])
    assert Path("page.html").read_bytes() == before


def build_wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    return zipfile.ZipFile(next(folder.glob("*.whl")))


def test_the_wheel_carries_the_examples_and_the_template(tmp_path):
    names = set(build_wheel(tmp_path).namelist())
    assert {f"rl_agents/examples/{script.name}" for script in example_scripts()} < names
    assert {f"rl_agents/examples/book/{script.name}" for script in figure_scripts()} < names
    assert {"rl_agents/demo/page.html", "rl_agents/experiments/comparison/shipped_in_0_2_0.txt"} < names
    assert {name.partition("/")[0] for name in names if "dist-info" not in name} == {"rl_agents", "rl_envs"}


@pytest.mark.parametrize(("command", "sections"), [(["demo"], 10), (["book", "3"], 2)], ids=["demo", "book"])
def test_pages_are_made_from_the_wheel(tmp_path, command, sections):
    build_wheel(tmp_path).extractall(tmp_path / "site")
    code = f"import rl_agents.cli as cli; print(cli.__file__); cli.app({command})"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert output.startswith(str(tmp_path / "site"))
    assert len(Page(tmp_path / f"rlcourse-{command[0]}.html").all("section")) == sections
