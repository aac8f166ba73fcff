"""Every other test is only as strict as the comparison, so it must see each kind of wrong result."""

import numpy as np
import pytest
from compare import difference

TRUTH = np.float32([1, -2, 0, np.inf, np.nan])


@pytest.mark.parametrize(
    ("position", "value"), [(0, 1.001), (1, 2), (2, 1e-3), (0, np.nan), (0, np.inf), (3, -np.inf), (3, 3e38), (4, 0)]
)
def test_a_wrong_element_is_found(position, value):
    wrong = TRUTH.copy()
    wrong[position] = value
    assert f"at [{position}]" in difference([wrong], [TRUTH])


def test_rounding_passes_unless_equality_is_asked():
    rounded = np.nextafter(TRUTH, np.float32(np.inf))
    assert difference([rounded], [TRUTH]) is None
    assert difference([rounded], [TRUTH], tolerance=0) is not None


def test_integers_are_exact_at_any_tolerance():
    assert difference([np.array(2**60 + 1)], [np.array(2**60)], tolerance=0.5) is not None


@pytest.mark.parametrize("actual", [[], [TRUTH, TRUTH], [TRUTH[None]], [TRUTH.astype(np.float64)]])
def test_the_count_shapes_and_types_must_match(actual):
    assert "the results are" in difference(actual, [TRUTH])
