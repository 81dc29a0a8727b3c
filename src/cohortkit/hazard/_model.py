"""What a hazard result saves. These fields are part of the file format."""

from dataclasses import dataclass

import pandas as pd

from cohortkit.hazard._curves import Fit
from cohortkit.hazard._intervals import RowTypes
from cohortkit.tables import Design


@dataclass(frozen=True)
class Digest:
    """What a fit says about its own subjects, without any one of them.

    `people` and `events` are sums of weights. `terms` is the table of ``tidy()``, with risks by time `at`.
    `median_width` is that of the intervals which hold an event.
    """

    row_types: RowTypes
    people: float
    events: float
    median_width: float
    at: float
    log_likelihood: float
    terms: pd.DataFrame


@dataclass(frozen=True)
class HazardModel:
    """A fit that covers the times from `first_time` to `last_time`.

    `candidates` is the imputed network's AIC table, and `comparison` that of cross-validated models.
    The digest is computed on first use, and is always there in a saved model.
    """

    design: Design
    fit: Fit
    first_time: float
    last_time: float
    time_unit: str | None
    time_source: str
    candidates: pd.DataFrame | None = None
    comparison: pd.DataFrame | None = None
    digest: Digest | None = None
