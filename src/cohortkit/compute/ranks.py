"""Quantiles of weighted rows."""

from collections.abc import Sequence

import numpy as np

from cohortkit.compute._arrays import Floats


def weighted_quantiles(values: Floats, weights: Floats, levels: Sequence[float] | Floats) -> Floats:
    """``np.quantile`` of the values, each repeated as often as its weight says.

    Fractions of a person have no ranks, so weights that average under 1 are scaled up to do so.
    """
    if (weights == 1).all():
        ordered, through = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(values)
        order = order[weights[order] > 0]
        ordered, through = values[order], np.cumsum(weights[order]) / min(weights[order].mean(), 1.0)
    place = np.asarray(levels) * (through[-1] - 1)
    below, above = ordered[np.searchsorted(through[:-1], np.array([np.floor(place), np.ceil(place)]) + 1e-9)]
    quantiles: Floats = below + (place % 1) * (above - below)
    return quantiles
