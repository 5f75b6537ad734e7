"""The table and the interval that all parts of the library share."""

import numpy as np
import pytest

from rl_agents.display import html_table, text_table
from rl_agents.intervals import mean_and_margin


def test_every_part_of_a_table_stays_text():
    html = html_table("<i>", [["<b>", 1]], ["a&b", "<script>"])
    assert "<caption>&lt;i&gt;</caption>" in html
    assert "<th>a&amp;b</th><th>&lt;script&gt;</th>" in html
    assert "<td>&lt;b&gt;</td><td>1</td>" in html


def test_columns_line_up():
    assert text_table("title", [["long", 1]], ["a", "b"]) == "title\na     b\nlong  1"


def test_student_s_interval_skips_missing_samples():
    assert mean_and_margin([1, np.nan, 3]) == pytest.approx((2, 12.706), abs=1e-3)
    assert np.isnan(mean_and_margin([1])[1])
