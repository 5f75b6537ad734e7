"""Generated maps, against a walk from cell to cell as the manual describes it."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl_envs import GridWorldEnv
from tests.envs.generating import examples

EXITS = {"+": 1, "G": 1, "-": -1, "H": 0, "x": 10, "+2.5": 2.5, "-30": -30}
LEGEND = ["m: reward -3", "x = exit, reward 10", "A: jump to t, reward 4", "-: exit -1", "F: open"]


@st.composite
def maps(draw):
    height, width, spaced = draw(st.integers(1, 4)), draw(st.integers(2, 4)), draw(st.booleans())
    symbols = st.sampled_from([*"...F#SCm+G-HxA", *(["+2.5", "-30"] if spaced else [])])
    cells = draw(st.lists(symbols, min_size=height * width - 2, max_size=height * width - 2))
    cells = draw(st.permutations([*cells, "S", "t"]))  # t is open
    return [cells[row * width : (row + 1) * width] for row in range(height)], spaced


def walk(cells, wind, row, column, direction, step_reward, bump_reward):
    """Where one move lands and what it pays, before a fall returns to a start."""

    def is_free(r, c):
        return 0 <= r < len(cells) and 0 <= c < len(cells[0]) and cells[r][c] != "#"

    if cells[row][column] == "A":
        return next((r, line.index("t")) for r, line in enumerate(cells) if "t" in line), step_reward + 4
    down, right = [(-1, 0), (0, 1), (1, 0), (0, -1)][direction]
    r, c = row, column + right * is_free(row, column + right)
    down -= wind[column]
    for _ in range(abs(down)):
        r += (sign := 1 if down > 0 else -1) * is_free(r + sign, c)
    if (r, c) == (row, column):
        return (r, c), step_reward + bump_reward
    return (r, c), -100 if cells[r][c] == "C" else step_reward + (EXITS | {"m": -3}).get(cells[r][c], 0)


@examples(100)
@given(maps(), st.sampled_from([0, 0.25, 1]), st.integers(-2, 2), st.integers(-2, 2), st.randoms())
def test_a_map_is_the_walk_that_it_draws(drawn, slip, step_reward, bump_reward, random):
    (cells, spaced), width = drawn, len(drawn[0][0])
    wind = [random.choice([0, 0, 1, -1, 2, 9]) for _ in range(width)]
    gap, margin = random.choice([" ", "  ", "\t"]) if spaced else "", random.choice(["", "    ", "\t"])
    lines = [margin + gap.join(row) + random.choice(["", " // a remark"]) for row in cells]
    settings = [f"Slip: {slip}", f"step reward = {step_reward}", f"bump_reward:{bump_reward}"]
    for line in [*LEGEND, *settings, f"wind: {' '.join(map(str, wind))}", "", "// A title"]:
        lines.insert(random.choice([0, len(lines)]), line)
    mdp = GridWorldEnv(random.choice(["\n", "\r\n"]).join(lines)).mdp

    flat = [symbol for row in cells for symbol in row]
    starts = [s for s, symbol in enumerate(flat) if symbol == "S"]
    assert mdp.start_states.tolist() == starts
    assert mdp.terminal.tolist() == [symbol in ("#", "C", *EXITS) for symbol in flat]
    for s, action in ((s, a) for s in range(len(flat)) if not mdp.terminal[s] for a in range(4)):
        expected, found = Counter(), Counter()
        for turn, p in ((0, 1 - slip), (1, slip / 2), (-1, slip / 2)):
            (r, c), reward = walk(
                cells, wind, *divmod(s, width), (action + turn) % 4, step_reward, bump_reward
            )
            landings = starts if cells[r][c] == "C" else [r * width + c]
            for landing in landings:
                expected[landing, reward, cells[r][c] in EXITS] += p / len(landings)
        for p, *outcome in mdp.outcomes(s, action):
            found[tuple(outcome)] += p
        assert dict(found) == pytest.approx(dict(+expected))


PIECES = [
    *"S.#+-CAa1 \t\n\n:=,/%\0é",
    "slip",
    "wind",
    "exit",
    "wall",
    "jump to ",
    "reward ",
    "1e999",
    "//",
    "0.5",
]
CAUSE = r"line \d+|no start|no rows|neither on the map|wind has|A jump leads|slip must|would be an exit"


@examples(200)
@given(st.sampled_from(["", "S.+\n", "S . +\nA . a\n"]), st.lists(st.sampled_from(PIECES), max_size=10))
def test_any_text_is_a_map_or_is_refused_with_a_cause(start, pieces):
    text = f"{start}{''.join(pieces)}\n"
    try:
        env = GridWorldEnv(text)
    except ValueError as error:
        assert re.search(CAUSE, str(error))  # noqa: PT017
        return
    drawn = [
        line for line in re.sub("//.*", "", text).split("\n") if line.strip() and not re.search("[:=]", line)
    ]
    assert len(drawn) == env.grid.shape[0]
    assert "".join(env.grid.symbols[kind] for kind in env.grid.kinds.flat) == "".join("".join(drawn).split())
