from rl_agents.experiments.tables import text_table

ROWS = [
    {"name": "日本", "n": 12345, "empty": None, "about": "two words"},
    {"name": "a\nb", "n": 0.5, "empty": None, "about": ["x", "y"]},
]


def test_numbers_stand_to_the_right_and_wide_characters_count_twice():
    assert text_table(ROWS).splitlines() == [
        "name       n  about",
        "─" * 23,
        "日本  12,345  two words",
        "a\\nb     0.5  x, y",
    ]


def test_a_narrow_terminal_wraps_text_but_cuts_nothing():
    assert text_table(ROWS, width=5).splitlines()[2:4] == ["日本  12,345  two", " " * 14 + "words"]
