"""Generated code is as fast and as small as bench/baseline.json says."""

import baseline
import pytest

ROWS = baseline.rows()
ADVICE = "If that is meant, run `make baseline` and commit bench/baseline.json."


@pytest.mark.parametrize("row", ROWS)
def test_figures_have_not_moved(row):
    if changes := baseline.changes(baseline.recorded().get(row, {}), ROWS[row]()):
        pytest.fail(
            "\n  ".join([f"{row} has moved by over {baseline.TOLERANCE:.0%}:", *changes, ADVICE]), pytrace=False
        )


def test_the_table_has_no_other_rows():
    assert list(baseline.recorded()) == list(ROWS), ADVICE


def test_a_move_either_way_is_a_change():
    old = {"slower": 1000, "faster": 1000, "close": 1000, "from nothing": 0}
    assert baseline.changes(old, {"slower": 1021, "faster": 979, "close": 1019, "from nothing": 4}) == [
        "slower was 1,000 and is 1,021 (+2.1%)",
        "faster was 1,000 and is 979 (-2.1%)",
        "from nothing was 0 and is 4",
    ]
