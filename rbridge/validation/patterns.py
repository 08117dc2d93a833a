"""Recognise the usual slips of a port from the shape of its differences."""

from collections.abc import Iterator

import numpy as np

# A pattern must account for all but this share of each difference.
_UNEXPLAINED = 1e-3


def explain(
    reference: np.ndarray, candidate: np.ndarray, allowed: np.ndarray, failed: np.ndarray
) -> str | None:
    """Say how the candidate follows from the reference, in all cells or in those that fail."""
    finite = np.isfinite(reference) & np.isfinite(candidate)
    wrong = finite & failed
    if not wrong.any():
        return None
    with np.errstate(all="ignore"):
        slack = np.maximum(allowed, _UNEXPLAINED * np.abs(candidate - reference))
        for cells, scope in ((finite, ""), (wrong, "in the values that differ, ")):
            left, right = reference[cells], candidate[cells]
            for description, expected, mapped in _guesses(left, right):
                if (np.abs(expected - mapped) <= slack[cells]).all():
                    return scope + description
    gap = np.abs(candidate - reference)[wrong].max()
    if gap < 1e-6 * np.median(np.abs(reference[finite])):
        return (
            f"the values that differ are small for their column, and off by at most {gap:.2g}; "
            "if that is rounding, allow it with Tolerance(relative=..., absolute=...)"
        )
    return None


def _guesses(left: np.ndarray, right: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each guess, with two arrays that are equal if it holds. Any line fits two points."""
    yield "the sign is flipped", left, -right
    yield "the candidate is zero", np.where(right == 0, 0.0, np.nan), right
    n_distinct = len(np.unique(left[left != 0]))
    if n_distinct < 2:
        return
    yield (
        "the candidate is one minus the reference; is the outcome coded the other way?",
        left,
        1 - right,
    )
    factor = np.median(right[left != 0] / left[left != 0])
    yield f"the candidate is {factor:.6g} times the reference", left, right / factor
    offset = np.median(right - left)
    yield f"the candidate is the reference {_signed(offset)}", left, right - offset
    yield "the candidate is exp() of the reference", left, np.log(right)
    yield "the candidate is log() of the reference", left, np.exp(right)
    reordered = np.sort(right)[np.argsort(np.argsort(left))]
    yield "the candidate has the same values in another order", left, reordered
    if n_distinct > 3:
        centred = left - left.mean()
        slope = centred @ right / (centred @ centred)
        shift = right.mean() - slope * left.mean()
        description = f"the candidate is {slope:.6g} times the reference {_signed(shift)}"
        yield description, left, (right - shift) / slope


def _signed(offset: float) -> str:
    return f"{'plus' if offset > 0 else 'minus'} {abs(offset):.6g}"
