"""Generated tables, written as people write them, come back as they were; damaged ones are read or refused."""

import csv
import io
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl_envs import MDP
from tests.envs.generating import assert_is_table, examples, tables, unexplained

WORDS = ["high", "low", "charging", "kitchen", "Büro", "sold out"]
STATE_NAMES = [
    WORDS,
    list("012345"),
    [f"s{i}" for i in range(6)],
    [f"({i // 2}, {i % 2})" for i in range(6)],
    ['5" pipe', "a;b", "x|y", "状态", "=1+1", "it's"],
]
ACTION_NAMES = [["search", "wait", "go left"], list("012"), ["←", "↑", "→"]]
HEADERS = [
    ["state", "action", "next_state", "probability", "reward", "terminated"],
    ["State", "ACTION", "Next State", "Prob.", "Reward (€)", "Done?"],
    ["s", "a", "s'", "p", "r", "terminal"],
]
PROBABILITIES = [float, str, lambda p: f"{p * 100}%", lambda p: f"{float(p):.2e}"]
REWARDS = [float, str, lambda r: f"{float(r):,.2f}", lambda r: f"{float(r):.2f}".replace("-", "−")]
FLAGS = [("false", "true"), ("0", "1"), ("", "x"), ("No", "YES")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "model.csv"

    def read(text, **options):
        path.write_text(text, encoding="utf-8", newline="")
        return MDP.from_csv(path, **options)

    return read


def rows_of(table, states, actions, probability=float, reward=float, flags=None):
    live = {s for s, _ in table}
    return [
        [states[s], actions[a], states[to], str(probability(p)), str(reward(r))]
        + ([flags[ends or to not in live]] if flags else [])
        for (s, a), outcomes in table.items()
        for p, to, r, ends in outcomes
    ]


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def ends_of(generated, states):
    return [states[s] for s in range(generated[0]) if not any(row[0] == s for row in generated[2])]


@examples(120)
@given(st.data(), st.sampled_from([None, *FLAGS]), st.sampled_from(",;\t|"), st.randoms())
def test_a_table_comes_back_however_it_is_written(read, data, flags, delimiter, random):
    generated = data.draw(tables(with_flags=bool(flags)))
    states, actions, header, probability, reward = map(
        random.choice, (STATE_NAMES, ACTION_NAMES, HEADERS, PROBABILITIES, REWARDS)
    )
    rows = rows_of(generated[2], states, actions, probability, reward, flags)
    if random.random() < 0.3:
        for row in rows:
            row[3:5] = (cell.translate(str.maketrans(".,", ",.")) for cell in row[3:5])
    rows = [[*row, random.choice(["", "see p. 4, top", "two\nlines"])] for row in rows]
    rows.insert(0, [*header[: len(rows[0]) - 1], "Notes"])
    order = random.sample(range(len(rows[0])), len(rows[0]))
    rows = [[row[i] for i in order] for row in rows]
    for extra in random.sample([[], [""] * len(order), ["# a remark"]], random.randrange(3)):
        rows.insert(random.randrange(len(rows) + 1), extra)
    text = written(
        [["Week 3", "draft"]] * random.randrange(2) + rows,
        delimiter=delimiter,
        lineterminator=random.choice(["\n", "\r\n"]),
        quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    mdp = read(text, terminal=None if flags else ends_of(generated, states))
    assert_is_table(mdp, generated, states.__getitem__, actions.__getitem__)
    assert mdp.start_states.tolist() == [mdp.state_index(states[0])]


@examples(100)
@given(
    tables(with_flags=False), st.randoms(), st.text("abcdefghiklorz", min_size=1, max_size=8), st.booleans()
)
def test_a_wrong_next_state_is_refused(read, generated, random, wrong, declares):
    rows = rows_of(generated[2], WORDS, ACTION_NAMES[0])
    random.choice(rows)[2] = wrong = f"{wrong}q"
    ends = ends_of(generated, WORDS)
    with pytest.raises(
        ValueError, match=rf"line \d+: .*has no rows|terminal state '({'|'.join(ends)})' is not"
    ):
        read(written([HEADERS[0][:5], *rows]), terminal=ends if declares else None)


@examples(100)
@given(st.sampled_from(["high", "charging", "kitchen"]), st.data())
def test_a_state_with_a_third_of_its_letters_wrong_is_refused(read, name, data):
    typo = list(name)
    for place in data.draw(st.sets(st.integers(0, len(name) - 1), min_size=1, max_size=len(name) // 3)):
        typo[place] = data.draw(st.sampled_from(["", "x", "z"]))
    typo = "".join(typo)
    for line in (f"low,go,{typo},1,0", f"{typo},rest,low,1,0"):
        with pytest.raises(ValueError, match=f"line 4: .*'{typo}'( has no rows|.*typo for '{name}')"):
            read(f"s,a,next,p,r\nlow,wait,{name},1,0\n{name},go,low,1,0\n{line}")


@pytest.mark.parametrize(("name", "called"), [("initial", "start"), ("terminal", "terminal")])
def test_states_that_are_given_are_in_the_table_or_are_refused_by_name(read, name, called):
    def build(value):
        return read("s,a,next,p,r\n1,go,2,1,0\n2,go,3,1,0\n3,go,1,1,0", **{name: value})

    def is_as_given(mdp, value):
        chosen = mdp.initial > 0 if name == "initial" else mdp.terminal
        return value is None or {*np.flatnonzero(chosen) + 1} == {
            *map(int, value if np.iterable(value) else [value])
        }

    assert not unexplained(called, build, check=is_as_given)


@examples(150)
@given(tables(), st.randoms(), st.lists(st.text(',;"\n\0 .-/%#(1e', max_size=3), min_size=1, max_size=2))
def test_a_damaged_table_is_what_it_says_or_is_refused_with_a_place(read, generated, random, damage):
    text = written([HEADERS[0], *rows_of(generated[2], WORDS, ACTION_NAMES[0], flags=FLAGS[0])])
    for inserted in damage:
        at = random.randrange(len(text))
        text = text[:at] + inserted + text[at + random.randrange(3) :]
    try:
        mdp = read(text)
    except ValueError as error:
        place = re.match(
            r"model.csv: (line \d+|column \d|state \d+ .*action|no header row|there are no rows)", str(error)
        )
        assert place
        return
    # Each line that a plain reading understands must be there.
    for line in text.splitlines():
        if plain := re.fullmatch(r"(\w+),(\w+),(\w+),([01]\.\d\d?),(-?\d+\.\d\d?),(true|false)", line):
            s, a, to, p, r, ends = plain.groups()
            expected = (float(p), mdp.state_index(to), float(Fraction(r)), ends == "true")
            assert any(outcome == pytest.approx(expected, rel=1e-4) for outcome in mdp.outcomes(s, a))
