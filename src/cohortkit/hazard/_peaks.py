"""Peaks of a hazard curve, and how often draws from its uncertainty show them too."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.hazard._curves import Estimate

DRAWS = 4000
CLAIMED_SHARE = 0.95
# A rise of under 5% above the neighbouring troughs is not listed.
LEAST_PROMINENCE = 0.05
COLUMNS = ["time", "time_low", "time_high", "hazard", "share", "claimed"]


def find_peaks(
    times: Floats, log_hazard: Estimate, confidence: float, random: np.random.Generator
) -> pd.DataFrame:
    """A row for each interior maximum of the estimate.

    A draw shows the peak if it is higher there than at the troughs on both sides. The limits of the peak's
    time come from where those draws are highest between the troughs.
    """
    root = np.linalg.qr(log_hazard.loadings.T, mode="r")
    draws = log_hazard.value + random.standard_normal((DRAWS, len(root))) @ root
    peaks = []
    for before, top, after in _summits(log_hazard.value):
        shows = draws[:, top] > np.maximum(draws[:, before], draws[:, after])
        tops = times[before + draws[shows, before : after + 1].argmax(axis=1)]
        low, high = np.quantile(tops, [(1 - confidence) / 2, (1 + confidence) / 2])
        share = shows.mean()
        peaks.append((times[top], low, high, np.exp(log_hazard.value[top]), share, share >= CLAIMED_SHARE))
    return pd.DataFrame(peaks, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[:-1], float) | {"claimed": bool})


def _summits(values: Floats) -> Iterator[tuple[int, int, int]]:
    """Each maximum, with the lowest point on either side that comes before higher ground.

    `scipy.signal` finds the same, but takes a second to import.
    """
    for top in np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:])) + 1:
        higher = np.flatnonzero(values > values[top])
        first, last = higher[higher < top].max(initial=0), higher[higher > top].min(initial=len(values))
        before, after = first + values[first:top].argmin(), top + values[top:last].argmin()
        if values[top] - max(values[before], values[after]) > LEAST_PROMINENCE:
            yield int(before), int(top), int(after)
