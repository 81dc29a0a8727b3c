"""Finding a covariate, such as the date of entry, that fixes the end of follow-up.

No Cox model can describe censoring that is an exact function of a covariate. But it leaves a mark: a
large share of the censored rows lie on a falling or rising edge, with nobody followed for longer. That
edge is then each row's latest horizon, and the censoring model has only the drop-outs to explain.
"""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.quantile._cohort import Cohort

_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class EndOfFollowUp:
    """Follow-up shortens as `sign` times covariate number `column` rises.

    Per row, `end` is the longest follow-up of anyone with as high a value, and `highest` is the highest
    value of anyone followed for as long.
    """

    column: int
    sign: float
    end: Floats
    highest: Floats


def find_end_of_follow_up(cohort: Cohort, rows: Ints) -> EndOfFollowUp | None:
    """The most marked edge, if any. `rows` are in rising order of y."""
    y, count = cohort.y[rows], cohort.count[rows]
    censored = count * (cohort.status[rows] != 1) * (y < y[-1])
    # Chance alone puts about log n rows on an edge.
    most, found = max(4 * np.log(count.sum()), _LEAST_SHARE * censored.sum()), None
    first_later = np.searchsorted(y, y, "right")
    for column, (_, unsorted) in enumerate(cohort.covariates):
        taken = unsorted[rows]
        for sign, values in ((1.0, taken), (-1.0, -taken)):
            highest_from = np.append(np.maximum.accumulate(values[::-1])[::-1], -np.inf)
            if (on_edge := censored @ (values > highest_from[first_later])) > most:
                last = np.searchsorted(-highest_from, -values, "right") - 1
                most, found = on_edge, EndOfFollowUp(column, sign, y[last], highest_from)
    return found
