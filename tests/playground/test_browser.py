"""The page in Chromium. The tests are few and long, and share one server."""

import http.client
import json
import queue
import re
import secrets
import subprocess
import sys
import webbrowser
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import psutil
import pytest
from playwright.sync_api import expect

from rl_agents.playground.opening import open_in_browser
from rl_envs import GridWorldEnv
from tests.playground.browser import PATIENCE_MS, ROOT, Finger, Keys, Mouse, chromium, running, serving

pytestmark = pytest.mark.xdist_group("browser")

NAME = "<img src=x onerror=alert(1)>"
TABLE = f"state,action,next_state,probability,reward\n{NAME},<b>go</b>,end,1,5\n{NAME},</div>&amp;,end,1,2\n"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of a playground that runs from the wheel, outside the checkout, on a table with odd names."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    (folder / "<i>.csv").write_text(TABLE)
    with serving("<i>.csv", source=folder / "site", cwd=folder) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(autouse=True)
def closing_pages(browser):
    yield
    for context in browser.contexts:
        context.close()


def value(user, state, board=1):
    return user.cell(state, board).locator("b").text_content()


def arrows(user, state):
    return user.cell(state).get_attribute("data-best").split()


def kind(user, state):
    return user.cell(state).get_attribute("class").split()[0]


def steps(user, board=1):
    return int(user.fact("steps", board).text_content().replace(",", ""))


def text(user, selector):
    return " ".join(user.root.locator(selector).first.inner_text().split())


def goes_on(user):
    expect(user.fact("steps")).not_to_have_text(user.fact("steps").text_content())


def fits(user):
    return user.page.evaluate("document.documentElement.scrollWidth") == user.device["viewport"]["width"]


def solve_and_paint(user):
    user.press("Bend the path")
    user.slide("discount", 1)
    assert [value(user, s) for s in (0, 1, 2, 8)] == ["0.81", "0.87", "0.92", "0.71"]  # Russell and Norvig's
    assert (arrows(user, 6), arrows(user, 10)) == (["up"], ["left"])
    user.slide("cost of a step", 2)
    assert arrows(user, 6) == ["right"]  # so dear that the nearest exit is the best
    user.slide("slip", 0)
    user.slide("cost of a step", 0.1)
    user.press("Actions Q")
    assert user.cell(2).locator("span").all_text_contents() == ["0.8", "0.9", "0.7", "0.7"]

    user.press("Values V", "Cliff")
    user.touch(9, 10, 11)
    assert [kind(user, s) for s in (9, 10, 11)] == ["cliff"] * 3
    user.press("Exit")
    user.slide("reward to paint", 5)
    user.touch(0)
    assert user.fact("value of the start").text_content() == "4.8"
    user.press("Reward")
    user.touch(4)
    assert user.fact("value of the start").text_content() == "3.8"

    user.press("Wall")
    user.touch(8)
    assert "no start" in text(user, "[role=alert]")
    assert [kind(user, s) for s in (0, 8, 9)] == ["exit", "wall", "cliff"]
    user.press("Start")
    user.touch(6)
    user.slide("cost of a step", -0.1)
    assert "reward can be earned from it for ever" in text(user, "[role=alert]")
    user.slide("cost of a step", 0.1)
    assert user.fact("value of the start").text_content() == "4.7"

    with user.page.expect_download() as saved:
        user.press("Save map")
    grid = GridWorldEnv(saved.value.path()).grid
    assert (grid.cliffs.sum(), grid.rewards[0, 0], grid.starts[1, 2], grid.step_reward) == (3, 5, True, -0.1)
    user.press("Reset")
    assert [kind(user, s) for s in (0, 8, 9)] == ["open", "start", "open"]
    user.press("Undo")
    assert user.fact("value of the start").text_content() == "4.7"

    user.press("A map of your own")
    user.activate(user.named("Map"))
    user.page.keyboard.press("ControlOrMeta+a")
    user.page.keyboard.insert_text("S . ? 9\nslip: 0")
    user.press("Use this map")
    assert "unknown symbol '?'" in text(user, "[role=alert]")
    assert user.named("Map").input_value() == "S . ? 9\nslip: 0"
    user.activate(user.named("Map"))
    user.page.keyboard.press("ControlOrMeta+End")
    user.page.keyboard.insert_text("\n?: reward 1\nstep_reward: -1")
    user.press("Use this map")
    assert user.fact("value of the start").text_content() == "7"


def plan(user):
    user.pick("World", "Chain")
    user.press("Plan", "Forward", "Forward", "Forward", "Back")
    assert [value(user, s) for s in (7, 8, 9)] == ["0", "0.9", "1"]
    user.touch(7)
    if isinstance(user, Finger):
        expect(user.root.locator(".cell .backup")).to_be_in_viewport()
        expect(user.root.locator("header")).not_to_be_in_viewport()  # the board makes way for it
        assert user.centre(7)["y"] < user.root.locator(".cell").bounding_box()["y"]
    assert "1 chance × ( 0 reward + 0.9 γ × 0.9 V(8) ) = 0.81" in text(user, ".backup")
    user.slide("Sweep", 10)
    assert user.fact("largest error").text_content() == "0"
    user.pick("World", "4 × 3 world")
    user.pick("Planner", "Policy iteration")
    assert arrows(user, 0) == ["up"]
    user.press("Forward")
    assert arrows(user, 0) == ["right"]
    assert fits(user)


def drive(user):
    user.press("Drive it yourself")
    user.drive("right", "up", "right")  # the lecture's three moves
    assert "δ = 0 reward + 0.9 discount γ × 3 next value − 0 old value = 2.7" in text(user, ".update")
    assert "Q(3, right) ← 0 old value + 1 step size α × 2.7 δ = 2.7" in text(user, ".update")
    assert user.fact("regret").text_content() == "3.6"  # 6.3 for the touchdown, less 2.7
    assert "costly" in user.cell(4).get_attribute("class")
    user.drive("right")
    assert user.fact("regret").text_content() == "0"
    user.press("Undo")
    assert user.fact("regret").text_content() == "3.6"

    user.pick("World", "Chain")
    user.pick("Agent", "TD")
    user.slide("trace decay", 0.5)
    user.slide("step size", 1)
    user.press("Step", "Step", "Step", "Traces")
    assert [value(user, s) for s in (0, 1)] == ["0.2", "0.45"]  # by γλ a step
    user.press("Visits")
    assert [user.cell(s).locator("b").count() for s in (2, 3)] == [1, 0]


def race(user):
    user.press("Race on the cliff")
    user.slide("Speed", "10,000 steps a second")  # at full speed, another process would compile
    expect(user.fact("regret", 2)).to_have_text("0")
    assert user.root.locator("polyline").count() == 2
    user.touch(29)  # a wall on the shortest path
    user.slide("exploration of the rival", 0.3)
    assert kind(user, 29) == "wall"
    goes_on(user)
    user.press("Look")
    user.touch(36)
    assert "Its exact value V is −15." in text(user, ".cell")
    expect(user.fact("regret", 2)).to_have_text("0")
    assert fits(user)
    user.press("Copy Python")
    assert steps(user, 1) == steps(user, 2)
    code = user.page.evaluate("navigator.clipboard.readText()")
    assert code == user.root.locator(".code textarea").input_value()
    assert "rival.epsilon = 0.3" in code
    assert sum(map(int, re.findall(r"rival\.learn\(([\d_]+)", code))) == steps(user, 2)


@pytest.mark.parametrize(
    "hand", [Mouse, *(pytest.param(hand, marks=pytest.mark.slow) for hand in (Finger, Keys))]
)
def test_a_learner_can_do_everything(browser, address, hand):
    user = hand(browser, address)
    user.settle()
    for part in solve_and_paint, plan, drive, race:
        part(user)
    assert user.errors == []
    assert [url for url in user.requests if not url.startswith((address, "blob:", "data:"))] == []


def test_tabs_are_apart_and_names_stay_text(browser, address, tmp_path):
    one, other = Mouse(browser, address), Mouse(browser, address)
    one.press("Race on the cliff")
    other.press("Learn", "<b>go</b>", "</div>&amp;")
    assert f"Q({NAME}, </div>&amp;) ← 0" in text(other, ".update")
    assert other.named("World").input_value() == "Your world: <i>"
    other.press("Copy Python")
    assert NAME in other.root.locator(".code textarea").input_value()
    assert other.root.locator("img, option i, button b").count() == 0

    (tmp_path / "map.txt").write_text("S <b> +")
    other.named("Open a map").set_input_files(tmp_path / "map.txt")
    expect(other.root.get_by_role("alert")).to_contain_text("unknown symbol '<b>'")
    assert steps(other) == 2
    goes_on(one)
    assert one.named("World").input_value() == "Cliff"


def test_the_browser_is_not_given_the_secret_but_a_private_file(browser, address, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    open_in_browser(address)
    given = opened.get(timeout=PATIENCE_MS / 1000)
    assert urlsplit(address).path.strip("/") not in given
    assert Path(unquote(urlsplit(given).path)).stat().st_mode & 0o077 == 0
    user = Mouse(browser, given)
    user.page.wait_for_url(address)
    user.settle()


def test_it_answers_only_its_own_page(address):
    url = urlsplit(address)

    def status(path, **headers):
        connection = http.client.HTTPConnection(url.hostname, url.port, timeout=PATIENCE_MS / 1000)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status

    def socket_from(origin):
        handshake = {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
        return status(f"{url.path}ws", Origin=origin, Upgrade="websocket", Connection="Upgrade", **handshake)

    assert status(url.path) == 200
    assert [status(path) for path in ("/", "/ws", "/static/js/bokeh.min.js", url.path[:-2] + "/")] == [
        404
    ] * 4
    assert status(url.path, Host=f"other.invalid:{url.port}") == 404
    assert (socket_from(f"http://{url.netloc}"), socket_from("http://127.0.0.1:1")) == (101, 403)
    sockets = [each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
    assert {each.laddr.ip for each in sockets if each.laddr.port == url.port} == {"127.0.0.1"}


@pytest.mark.slow
def test_in_jupyterlab(browser, tmp_path):
    cell = nbformat.v4.new_code_cell('from rl_agents import play\nplay("Football")')
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "play.ipynb")
    settings = {
        "IdentityProvider": {"token": (token := secrets.token_hex())},
        "ServerApp": {"ip": "127.0.0.1", "port": 0, "allow_root": True, "open_browser": False},
        "LabApp": {
            "news_url": None,
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "extension_manager": "readonly",
        },
    }
    (tmp_path / "jupyter_server_config.json").write_text(json.dumps(settings))
    quiet = tmp_path / "lab/user-settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
    quiet.parent.mkdir(parents=True)
    quiet.write_text(
        json.dumps({"fetchNews": "false", "checkForUpdates": False})
    )  # or a question covers the page
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"], str(tmp_path))
    with running(r"127.0.0.1:([1-9]\d*)/lab", "-m", "jupyterlab", variables=folders, cwd=tmp_path) as port:
        user = Mouse(browser, f"http://127.0.0.1:{port}/lab/tree/play.ipynb?token={token}")
        user.page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
        user.page.locator(".jp-Notebook .cm-content").click()
        user.page.keyboard.press("Control+Enter")
        user.settle()
        assert user.fact("value of the start").text_content() == "6.3"
        user.press("Drive it yourself")
        user.touch(3)
        for key in "ArrowRight", "ArrowUp", "ArrowRight":
            user.page.keyboard.press(key)
        expect(user.fact("regret")).to_have_text("3.6")
        user.press("Race on the cliff")
        user.touch(29)
        assert kind(user, 29) == "wall"
        goes_on(user)
