"""Tells whether the rows of a raw file can be a scan, or were read with the wrong layout.

The checks look at how the values are spread, so the frame and the order of the points are free.
"""

import numpy as np
from numpy.typing import NDArray

from .layouts import MAX_COLUMNS

Array = NDArray[np.float64]


_FEWEST = 64  # points, below which a spread says nothing
_WINDOW = 1 << 14  # rows, in which to look for a cycle
_REACH = 1e6  # a kilometre, in millimetres
_OCTAVES = 16  # coordinates fill up to about 11, and misread ones eight times as many as they did


def implausibility(rows: Array) -> str | None:
    """Why (N, 3 or more) values are no scan, if they are not."""
    returns = _is_return(rows)
    xyz = rows[returns, :3]
    if len(xyz) > 0 and (abs(xyz - np.median(xyz, 0)) > _REACH).mean() > 0.02:
        return f"its coordinates reach {abs(xyz).max():.1e}"
    if len(xyz) > 0 and (abs(xyz) < 1 / _REACH).mean() > 0.75:
        return "its coordinates are nearly all zero"
    if np.isfinite(rows[:, :3]).all(1).sum() < _FEWEST:
        return None
    if any(len(np.unique(axis)) <= min(8, len(xyz) // 8) for axis in xyz.T[:2]):
        return "its x or y hardly varies"
    if any(_octaves_filled(axis) > _OCTAVES for axis in xyz.T):
        return "its coordinates are spread over too many powers of ten"
    window = rows[returns.argmax() :, :3][:_WINDOW]
    if not _is_in_firing_order(window) and _has_a_cycle(window):
        return "its columns change their meaning from row to row"
    widths = (width for width in range(3, rows.shape[1]) if rows.shape[1] % width == 0)
    if any(_are_alike(xyz, rows[_is_return(rows[:, width:]), width:]) for width in widths):
        return "its later columns look like further points"
    return None


def _is_return(rows: Array) -> NDArray[np.bool_]:
    """Sensors write a ray with no return as NaN, inf or zeros."""
    return np.asarray(np.isfinite(rows[:, :3]).all(1) & rows[:, :3].any(1))


def _octaves_filled(values: Array) -> float:
    """The perplexity of the exponents. With the wrong type, those hold bits of a mantissa."""
    counts = np.unique(np.frexp(values[values != 0])[1], return_counts=True)[1]
    shares = counts / max(counts.sum(), 1)
    return float(np.exp(-(shares * np.log(shares)).sum()))


def _is_in_firing_order(xyz: Array) -> bool:
    """Each point is near the last, or at its azimuth. Such rows may cycle, through the beams."""
    returns = _is_return(xyz)
    adjacent = returns[1:] & returns[:-1]
    if adjacent.sum() <= returns.sum() / 4:
        return False
    here, before = xyz[1:][adjacent], xyz[:-1][adjacent]
    anywhere = np.random.default_rng(0).permutation(before)
    if abs(here - before).mean() < abs(here - anywhere).mean() / 4:
        return True
    for sensor in (0, np.median(here, 0)):
        a, b = ((points - sensor) @ np.array([1, 1j, 0]) for points in (here, before))
        turns = a * b.conj()
        if ((turns != 0) & (abs(np.angle(turns, deg=True)) < 5)).mean() > 0.8:
            return True
    return False


def _has_a_cycle(xyz: Array) -> bool:
    """With the wrong width, what a column holds depends on the row's number modulo some period.

    This is a chi-squared test, which asks for an effect that is large as well as certain.
    """
    bins, (numbers,) = 6, np.nonzero(np.isfinite(xyz).all(1))
    for axis in xyz[numbers].T:
        # Equal values go by their middle rank, which parts a run of zeros from its neighbours.
        _, value, counts = np.unique(axis, return_inverse=True, return_counts=True)
        quantile = (counts.cumsum() - (counts + 1) // 2)[value] * bins // len(axis)
        for period in range(2, MAX_COLUMNS + 1):
            cells = numbers % period * bins + quantile
            seen = np.bincount(cells, minlength=period * bins).reshape(period, bins)
            seen = seen[seen.any(1)][:, seen.any(0)]
            expected = np.outer(seen.sum(1), seen.sum(0)) / len(axis)
            freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
            excess = ((seen - expected) ** 2 / expected).sum() - freedom
            if excess > max(8 * np.sqrt(2 * freedom), 0.03 * len(axis)):
                return True
    return False


def _are_alike(xyz: Array, others: Array) -> bool:
    """With a multiple of the true width, three later columns are spread as x, y and z are."""
    if len(others) < _FEWEST or max(_gap(xyz[:, 0], axis) for axis in xyz.T[1:]) < 0.15:
        return False  # where x, y and z are alike themselves, a likeness says nothing
    return max(_gap(xyz[:, axis], others[:, axis]) for axis in range(3)) < 0.15


def _gap(a: Array, b: Array) -> float:
    """The Kolmogorov-Smirnov distance: 0 for the same distribution, and at most 1."""
    both = np.sort(np.concatenate([a, b]))
    below = [np.searchsorted(np.sort(values), both, "right") / len(values) for values in (a, b)]
    return float(abs(below[0] - below[1]).max())
