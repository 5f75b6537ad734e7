import itertools

import numpy as np
import pytest

from rl_envs import MDP

HEADER = "state,action,next_state,probability,reward\n"
NOTED = HEADER.replace("reward", "reward,note")
ROBOT = (
    HEADER
    + "high,search,high,0.75,2.5\nhigh,search,low,0.25,2.5\nlow,search,end,1,-3000\nlow,charge,high,1,0\n"
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "model.csv"

    def read(text, *arguments, saved_as="utf-8", **options):
        path.write_text(text, encoding=saved_as, newline="")
        return MDP.from_csv(path, *arguments, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        ROBOT,
        "\ufeff" + ROBOT.replace("\n", "\r\n"),
        ROBOT.replace("\n", "\r"),
        ROBOT.replace(",", "\t"),
        ROBOT.replace(",", " , "),
        ROBOT.replace(",", ";").replace(".", ",").replace("3000", "3.000"),
        "sep=;\n" + ROBOT.replace(",", ";"),
        "Robot, week 3,,,\n,,,,\n" + ROBOT.replace("\nlow", "\n,,,,\n\n# running down\nlow"),
        "".join(f",{line},\n" for line in ROBOT.splitlines()),
        ROBOT.replace("low,charge", HEADER + "low,charge"),
        ROBOT.replace(HEADER, "State,ACTION,Next State,Prob.,Reward (points),Notes\n"),
        ROBOT.replace(HEADER, "idstatefrom,idaction,idstateto,probability,reward\n"),
        "".join(
            f"| {line.replace(',', ' | ')} |\n" for line in ROBOT.replace("\n", "\n---,:--\n", 1).split()
        ),
        ROBOT.replace("0.75", "3/4").replace("0.25", "25%").replace("-3000", '"($3,000.00)"'),
        ROBOT.replace("-3000", '"−3,000"'),
        ROBOT.replace("low,charge,high", "Low,charge,HIGH"),
        ROBOT.replace(HEADER, HEADER + "#low,run,end,1,100\n//high,run,low,1,5\n"),
        ROBOT.replace("reward", "reward,note").replace("3000", '3000,"slow, hot,\nand 5"" wide" '),
        '"Robot" model\n' + ROBOT.replace("reward", "reward,notes").replace("3000", "3000,x"),
        "reward,p,s,a,s',done\n2.5,.75,high,search,high,\n2.5,.25,high,search,low,FALSE\n"
        "-3e3,1,low,search,end,TRUE\n0,1,low,charge,high,0",
    ],
)
def test_a_table_as_people_save_it(read, text):
    mdp = read(text)
    assert (mdp.state_names, mdp.action_names) == (("high", "low", "end"), ("search", "charge"))
    assert mdp.outcomes("high", "search") == [(0.75, 0, 2.5, False), (0.25, 1, 2.5, False)]
    assert mdp.outcomes("low", "search") == [(1, 2, -3000, True)]
    assert mdp.outcomes("low", "charge") == [(1, 0, 0, False)]
    assert mdp.legal[:2].tolist() == [[True, False], [True, True]]
    assert mdp.initial.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (HEADER, "no rows"),
        (ROBOT.replace("reward", "pay"), "Line 1 lacks reward"),
        (ROBOT.replace("reward", "reward,r"), "two columns stand for reward"),
        (ROBOT.replace("0.25", "0.15"), r"state 0 \('high'\), action 0 \('search'\).*sum to 0.9"),
        (ROBOT.replace("0.25", "25"), "line 3: the probability '25'"),
        (ROBOT.replace("0.25", "1/0"), "line 3: '1/0' is not a number"),
        (ROBOT.replace("0.25", "04-Jan"), "line 3.*date"),
        (ROBOT.replace("0.25", "0,25"), "line 3 has 6 cells"),
        (ROBOT.replace("-3000", "nan"), "line 4: 'nan'"),
        (ROBOT.replace("-3000", ""), "line 4: reward is empty"),
        (HEADER.replace(",", ";") + "a;go;b;1;1.500", "line 2.*thousands"),
        (ROBOT.replace("charge,high", "charge,hihg"), "line 5: 'hihg' has no rows"),
        (ROBOT.replace("end", "flat"), r"line 4: 'flat' has no rows.*terminal=\['flat'\]"),
        (HEADER + "1,up,2,1,0\n2,up,3,1,0\n4,up,1,1,0", "line 3: '3' has no rows"),
        (NOTED + "a,go,a,1,2,\na,sell,end,1,2,500", "line 3: a comma may have split the reward"),
        (NOTED + "a,go,end,1,2,5", "line 2: a comma may have split the reward"),
        (NOTED.replace("note", "source") + "a,go,end,1,2,000", "line 2: a comma may have split"),
        (ROBOT + "*,search,end,1,9", r"line 6: '\*' is not read as every state"),
        (ROBOT + "low,*,end,1,9", r"line 6: '\*' is not read as every state or action"),
        (ROBOT + "All,quit,end,1,9", "line 6: no row leads to 'All'. Write a row for each"),
        (ROBOT.replace(HEADER, HEADER + "any,quit,end,1,9\n"), "line 2: no row leads to 'any'"),
        (ROBOT + "high or low,quit,end,1,9", "line 6: no row leads to 'high or low'. Write a row for each"),
        (HEADER + "1,go,2,1,0\n2,go,1,1,0\n1-2,quit,end,1,9", "line 4: no row leads to '1-2'"),
        (ROBOT + "#REF!,quit,end,1,9", "line 6: start it with '# '"),
        (ROBOT.replace("low,charge", "lwo,charge"), "line 5: no row leads to 'lwo'.*typo for 'low'"),
        (HEADER + "1,go,2,1,0\n2,go,22,0.5,0\n2,go,3,0.5,0", "line 3: '22' has no rows"),
        (
            HEADER + "".join(f"{s},to {s + 1},{(s + 1) % 4000},1,0\n" for s in range(4000)),
            "share action names",
        ),
        (ROBOT.replace("reward", "reward,terminated"), "line 4: 'end' has no rows"),
        (HEADER.replace("reward", "reward,terminated") + "a,go,a,1,0,maybe", "line 2: terminated must be"),
        (NOTED + 'a,go,b,1,1,"big\nb,go,c,1,10,\nc,go,end,1,5,', 'line 2.*stray "'),
        (NOTED + 'a,go,b,1,1,\nb,go,c,1,10,"\nc,go,end,1,5,"', 'line 3.*stray "'),
        ("note," + HEADER + '",a,go,b,1,1\n",b,go,c,1,10', 'line 2.*stray "'),
        (HEADER + "#x,run,b,1,100\na,go,b,1,1", "line 2: start it with '# '"),
        (HEADER + "Aa,self,AA,1/4,1\nAa,self,Aa,1/2,0\nAa,self,aa,1/4,0", "'Aa' and 'AA' one state or two"),
        (HEADER + "Ab,go,aB,1,0", "'Ab' and 'aB' one state or two"),
        (HEADER + "A,go,a,1,0", "'A' and 'a' one state or two"),
        (HEADER + "1,go,1.000,1,0", "is '1.000' the state 1 or 1000"),
        (HEADER + '1,go,"1,000",1,0', "'1,000' has no rows"),
        (HEADER + "CO,go,end,1,0\nCo,go,end,1,0", "sum to 2"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_bad_table_names_the_line_or_the_state_and_action(read, text, message):
    with pytest.raises(ValueError, match=f"model.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("state", "ends"),
    [
        ("one", ["done"]),
        ("play", ["Win", "lose", "game over"]),
    ],
)
def test_an_end_whose_name_says_so_need_not_be_declared(read, state, ends):
    mdp = read(HEADER + "".join(f"{state},go,{end},1/{len(ends)},0\n" for end in ends))
    assert [mdp.state_names[s] for s in np.flatnonzero(mdp.terminal)] == ends


@pytest.mark.parametrize(
    ("state", "end"), [("drive", "touchdown"), ("s5", "s6"), ("1", "2"), ("on", "failed"), ("1 11", "11 1")]
)
def test_any_other_end_must_be_declared(read, state, end):
    text = f"{HEADER}{state},go,{end},1,0"
    with pytest.raises(ValueError, match=rf"has no rows.*terminal=\['{end}'\]"):
        read(text)
    assert read(text, terminal=end).terminal.tolist() == [False, True]


def test_a_tuple_is_one_end_or_several(read):
    assert read(HEADER + 'a,go,"(0,1)",1,0', terminal=(0, 1)).terminal.tolist() == [False, True]
    assert read(HEADER + "2,go,0,0.5,0\n2,go,1,0.5,0", terminal=(0, 1)).terminal.tolist() == [
        True,
        True,
        False,
    ]


def test_declared_ends_are_the_only_ones_and_their_rows_are_not_read(read):
    assert read(ROBOT, terminal=["Low", "end"]).outcomes("high", "search")[1] == (0.25, 1, 2.5, True)
    with pytest.raises(ValueError, match=r"line 4: 'end' has no rows.*pass terminal"):
        read(ROBOT, terminal=[])
    with pytest.raises(ValueError, match="terminal state 'empty' is not in the table"):
        read(ROBOT, terminal=["end", "empty"])


def test_a_state_that_nothing_leads_to_may_be_a_start_or_be_like_no_other(read):
    assert read(ROBOT + "slow,wait,low,1,0", ["high", "slow"]).n_states == 4
    assert read(ROBOT + "new,wait,low,1,0").n_states == 4


def test_numbered_states_keep_their_order(read):
    mdp = read(HEADER + "1,1,2.0,1,5\n1,0,0,1,6\n0,0,1,1,7", terminal=2)
    assert mdp.R[:2].tolist() == [[7, 7], [6, 5]]
    assert mdp.initial.tolist() == [0, 1, 0]
    from_one = read(HEADER + "10,go,2,1,0\n2,go,1,1,0", initial=2, terminal=1)
    assert (from_one.state_names, from_one.initial.tolist()) == (("1", "2", "10"), [0, 1, 0])


def test_a_flag_ends_the_episode_even_where_the_next_state_goes_on(read):
    mdp = read("state,action,next_state,probability,reward,terminated\na,stop,a,1,1,yes\na,go,a,1,0,no")
    assert (mdp.terminated.tolist(), mdp.terminal.tolist()) == ([True, False], [False])


@pytest.mark.parametrize("heading", ["Done?", "Ends?", "is_terminal", "Terminal state"])
def test_other_names_for_terminated(read, heading):
    mdp = read(NOTED.replace("note", heading) + "a,stop,a,1,1,yes\na,go,a,1,0,no")
    assert mdp.terminated.tolist() == [True, False]


@pytest.mark.parametrize("heading", ["Ends episode", "absorbing", "teminated", "non-terminal", "Ende", ""])
@pytest.mark.parametrize(
    ("yes", "no"), [("yes", "no"), ("1", "0"), ("TRUE", ""), ("WAHR", "FALSCH"), ("✓", ""), ("-1", "0")]
)
def test_a_column_of_flags_is_never_dropped(read, heading, yes, no):
    with pytest.raises(ValueError, match=f"column 6, '{heading}'.*Name it terminated"):
        read(NOTED.replace("note", heading) + f"a,stop,a,1,1,{yes}\na,go,a,1,0,{no}")


@pytest.mark.parametrize("cells", [("Ann", "Ann"), ("a long way", ""), ("12.5", "3"), ("120", "35")])
def test_other_columns_are_skipped(read, cells):
    mdp = read(NOTED.replace("note", "source") + "a,stop,a,1,1,{}\na,go,a,1,0,{}".format(*cells))
    assert mdp.terminated.tolist() == [False, False]


@pytest.mark.parametrize(
    ("one", "other"), [('"(0, 1)"', '"(0,1)"'), ("s2", "S 2"), ("1.0", "1"), ("Up", "up"), ("#2", "#2")]
)
def test_two_spellings_of_one_state(read, one, other):
    mdp = read(f"{HEADER}start,go,{one},1,1\n{other},go,end,1,10")
    assert (mdp.terminal.tolist(), mdp.R.ravel().tolist()) == ([False, False, True], [1, 10, 0])


def test_start_states(read):
    assert read(ROBOT.replace("low", "Low"), "low").initial.tolist() == [0, 1, 0]
    assert read(ROBOT, ["high", "low"]).initial.tolist() == [0.5, 0.5, 0]
    assert read(ROBOT, {"low": 0.75, "high": 0.25}).initial.tolist() == [0.25, 0.75, 0]
    with pytest.raises(ValueError, match="'medium' is not in the table"):
        read(ROBOT, "medium")
    with pytest.raises(ValueError, match="listed twice"):
        read(ROBOT, ["high", "low", "high"])


def test_episodes_do_not_start_in_an_end_that_is_listed_first(read):
    assert read(HEADER + "0,go,0,1,0\n1,go,0,1,5", terminal=0).initial.tolist() == [0, 1]
    assert read(HEADER.replace("\n", ",done\n") + "0,go,0,1,0,1\n1,go,0,1,5,1").initial.tolist() == [0, 1]


def test_other_encodings_are_asked_for_not_guessed(read):
    text = ROBOT.replace("low", "à plat")
    with pytest.raises(ValueError, match="UTF-8"):
        read(text, saved_as="cp1252")
    assert read(text, saved_as="cp1252", encoding="cp1252").state_names[1] == "à plat"


def dice(total, action):
    if action == "stop":
        return [(1, "home", total)] if total else []
    return [(0.5, total + 1, 0), (0.5, total, -1, True), (0, "never", 0)] if total < 2 else None


def test_a_function_is_searched_from_its_start():
    mdp = MDP.from_function(dice, 0, ["roll", "stop"], terminal=["home"])
    assert (mdp.state_names, mdp.action_names) == (("0", "1", "2", "home"), ("roll", "stop"))
    assert mdp.legal[:3].tolist() == [[True, False], [True, True], [False, True]]
    assert mdp.outcomes(1, "roll") == [(0.5, 2, 0, False), (0.5, 1, -1, True)]
    assert mdp.outcomes(2, "stop") == [(1, 3, 2, True)]


@pytest.mark.parametrize(
    ("flag_at", "terminal"), [(2, ()), (None, (2, 0)), (None, lambda cell: cell[0] == 2)]
)
def test_the_search_stops_where_episodes_end(flag_at, terminal):
    def walk(cell, _):
        return [(1, (cell[0] + 1, 0), 1, cell[0] + 1 == flag_at)]

    assert MDP.from_function(walk, (0, 0), ["on"], terminal=terminal, max_states=9).terminal.tolist() == [
        0,
        0,
        1,
    ]


@pytest.mark.parametrize("integer", [int, np.int64])
def test_the_integers_from_zero_keep_their_numbers(integer):
    def walk(s, a):
        after = integer(s + 2 * a - 1)
        return [(1, after if after < 4 else "out", 10 * s + a, after in (0, 4))]

    mdp = MDP.from_function(walk, {2: 0.75, 1: 0.25}, lambda s: [1, 0])
    assert (mdp.state_names, mdp.action_names) == (("0", "1", "2", "3", "out"), ("0", "1"))
    assert mdp.R[1:4].tolist() == [[10, 11], [20, 21], [30, 31]]
    assert mdp.T[1:4].argmax(axis=2).tolist() == [[0, 2], [1, 3], [2, 4]]
    assert mdp.initial.tolist() == [0, 0.25, 0.75, 0, 0]


def test_tuple_states_generators_and_actions_by_state():
    def take(pile, n):
        yield 1.0, (pile[0] - n,), n

    mdp = MDP.from_function(take, {(2,): 0.25, (1,): 0.75}, lambda pile: range(1, pile[0] + 1))
    assert mdp.terminal.tolist() == [False, False, True]
    assert mdp.initial.tolist() == [0.25, 0.75, 0]
    assert mdp.outcomes((2,), "2") == [(1, mdp.state_index((0,)), 2, True)]


@pytest.mark.parametrize(
    ("successors", "message"),
    [
        (lambda s, a: [(1, s + 1, 0)], "More than 50 states"),
        (lambda s, a: [(0.5, s, 0)], r"state 0 \('7'\), action 0 \('go'\).*sum to 0.5"),
        (lambda s, a: [(0, s, 0)], "state 7, action 'go'.*sum to 0"),
        (lambda s, a: (1, s, 0), "state 7, action 'go'.*tuples"),
        (lambda s, a: [(1, [s], 0)], "hashable"),
        (lambda s, a: [(1, s, "much")], "state 7, action 'go'"),
        (lambda s, a: ((0.01, n, 0) for n in range(100)), "More than 50 states"),
        (lambda s, a: ((0.5**n, s, 0) for n in itertools.count(1)), "Does it ever stop"),
        (lambda s, a: [(1, s, False, 10)], "True or False for terminated"),
    ],
)
def test_a_bad_function_names_the_cause(successors, message):
    with pytest.raises(ValueError, match=message):
        MDP.from_function(successors, 7, ["go"], max_states=50)


def test_ends_that_are_never_reached_and_endless_actions_are_refused():
    with pytest.raises(ValueError, match=r"None of the terminal states \[0, 1\].*look like \(0, 1\)"):
        MDP.from_function(lambda s, a: [(1, (0, 1), 0)], (0, 0), ["go"], terminal=[0, 1])
    with pytest.raises(ValueError, match="more than 1,000,000 actions"):
        MDP.from_function(dice, 0, itertools.count())


def test_the_users_own_error_says_where_it_was_raised():
    with pytest.raises(ZeroDivisionError, match="state 0, action 'go'"):
        MDP.from_function(lambda s, a: [(1, s - 1, 1 / s)], 2, ["go"])
