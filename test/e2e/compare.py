"""Decides whether results are the expected ones."""

from collections.abc import Sequence

import numpy as np

# Room for another order of summation and a few units in the last place. Other types must match exactly.
TOLERANCES = {
    "float8_e5m2": 2.0**-2,
    "float8_e4m3": 2.0**-3,
    "float8_e4m3fn": 2.0**-3,
    "bfloat16": 2.0**-6,
    "float16": 2.0**-9,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float64": 1e-12,
}


def difference(
    actual: Sequence[np.ndarray],
    expected: Sequence[np.ndarray],
    tolerance: float | Sequence[float] | None = None,
    typical: float | None = None,
) -> str | None:
    """Says how the results differ, if they do.

    A float may be off by `tolerance` (one for all results, or one each) times the sum of its own magnitude and the
    `typical` one (by default its tensor's median), since a sum that cancels keeps the error of its terms. Infinities
    and NaNs must be where they are expected.
    """
    got, wanted = ([f"{array.dtype}{list(array.shape)}" for array in arrays] for arrays in (actual, expected))
    if got != wanted:
        return f"the results are {got}, not {wanted}"
    for number, (result, truth) in enumerate(zip(actual, expected, strict=True)):
        allowed = tolerance[number] if isinstance(tolerance, Sequence) else tolerance
        wrong = np.argwhere(~_agrees(result, truth, allowed, typical))
        if len(wrong):
            first = tuple(wrong[0].tolist())
            return (
                f"{len(wrong)} of the {truth.size} elements of output{number} differ; "
                f"the first, at {list(first)}, is {result[first]} and not {truth[first]}"
            )
    return None


def _agrees(actual: np.ndarray, expected: np.ndarray, tolerance: float | None, typical: float | None) -> np.ndarray:
    if expected.dtype.name not in TOLERANCES:
        return np.asarray(actual == expected)
    if tolerance is None:
        tolerance = TOLERANCES[expected.dtype.name]
    with np.errstate(invalid="ignore", over="ignore"):
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        result, truth = actual.astype(wide), expected.astype(wide)
        finite = np.isfinite(truth)
        if typical is None:
            typical = float(np.median(np.abs(truth[finite]))) if finite.any() else 0.0
        close = finite & (np.abs(result - truth) <= tolerance * (np.abs(truth) + typical))
    return np.asarray(close | (result == truth) | (np.isnan(result) & np.isnan(truth)))
