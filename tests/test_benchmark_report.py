"""The benchmark's tables, and the page that quotes them."""

import re

import pytest

import report
from harness import ROOT
from timing import Row


@pytest.mark.parametrize(
    ("floor_seconds", "share"),
    [(0.5, "50% of memory"), (1.0, "at the limit of memory"), (1.29, "at the limit of memory")],
)
def test_a_row_that_beats_its_measured_limit_has_no_percentage(floor_seconds, share):
    row = Row("dot", 1.0, "NumPy", 0.8, target=0.9, floor_seconds=floor_seconds, limit="memory")
    printed = report.table([row]).splitlines()[-1]
    assert printed == f"| dot | 1.00 s | NumPy | 800 ms | 0.80 | 0.9, **missed** | {share} |"


def test_the_page_has_no_share_above_the_limit():
    page = (ROOT / "docs/performance.md").read_text()
    assert max(map(int, re.findall(r"(\d+)% of (?:memory|arithmetic)", page))) <= 100
