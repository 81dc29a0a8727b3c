"""Multiple imputation for other tools: completed data sets out, and Rubin's rules for what comes back."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Floats, stream
from cohortkit.errors import InputError, check_count, check_share
from cohortkit.hazard._cohort import Cohort
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._network import Ensemble
from cohortkit.results import beside_input
from cohortkit.tables import Data
from cohortkit.tables.limits import check_shape

PARAMETER_STREAM, TIME_STREAM = 200, 201
_CHUNK_ROWS = 10_000


def completed_data(fit: Ensemble, cohort: Cohort, imputations: int, seed: int) -> pd.DataFrame:
    """The completed data sets, one below another. A row of weight w becomes w people of weight 1."""
    check_count("imputations", imputations, 1, 1000)
    weights = cohort.rows.weights
    if (weights % 1).any():
        raise InputError("Imputation gives each person a time, so the weights must be whole numbers.")
    check_shape("The completed data", int(weights.sum()) * imputations, cohort.frame.shape[1] + 3)
    person = np.repeat(np.arange(len(weights)), weights.astype(int))
    rows, x = cohort.rows.take(person), cohort.x[person]
    ours = {
        "imputation": np.repeat(np.arange(1, imputations + 1), len(person)),
        "time": np.concatenate([draw_times(fit, rows, x, seed, index) for index in range(imputations)]),
        "status": np.tile(rows.event.astype(int), imputations),
    }
    stacked = cohort.people.iloc[np.tile(person, imputations)].reset_index(drop=True)
    return beside_input(stacked, pd.DataFrame(ours))


def draw_times(fit: Ensemble, rows: Intervals, x: Floats, seed: int, imputation: int) -> Floats:
    """Draw the hazards once, then invert each row's cumulative hazard inside its interval."""
    times = rows.left.copy()
    unknown = np.flatnonzero(rows.event & ~rows.exact)
    uniform = 1.0 - stream(seed, TIME_STREAM, imputation).random(len(rows))
    for start in range(0, len(unknown), _CHUNK_ROWS):
        own = unknown[start : start + _CHUNK_ROWS]
        hazards = fit.draw_bin_hazards(x[own], stream(seed, PARAMETER_STREAM, imputation))
        edges = np.clip(np.append(fit.edges[:-1], np.inf), rows.left[own, None], rows.right[own, None])
        reached = np.cumsum(hazards * np.diff(edges), axis=1)
        target = np.minimum(-np.log1p(uniform[own] * np.expm1(-reached[:, -1])), reached[:, -1])
        place = np.arange(len(own)), (reached < target[:, None]).sum(axis=1)
        before = np.column_stack([np.zeros(len(own)), reached])[place]
        drawn = edges[place] + (target - before) / hazards[place]
        times[own] = np.clip(drawn, np.nextafter(rows.left[own], np.inf), rows.right[own])
    return times


def pool(estimates: Data | Iterable[pd.DataFrame], *, confidence: float = 0.95) -> pd.DataFrame:
    """Combine the analyses of completed data sets by Rubin's rules.

    Parameters
    ----------
    estimates
        A table for each imputation, or one table or file that stacks them, with the columns ``term``,
        ``estimate`` and ``std_error``. Pool on a roughly normal scale, such as log hazard ratios.
    confidence
        The level of the intervals.

    Returns
    -------
    pandas.DataFrame
        The columns of ``tidy()``, then ``df`` (Rubin's degrees of freedom), ``missing_information``
        (the fraction lost to not knowing the times) and ``imputations``.
    """
    from scipy.special import stdtr, stdtrit

    check_share("confidence", confidence)
    frame = _stacked(estimates)
    terms = tables.identifiers(frame, "term")
    values, errors = (tables.numbers(frame, name) for name in ("estimate", "std_error"))
    if (wrong := pd.isna(terms) | np.isnan(values) | ~(errors >= 0)).any():
        raise InputError(
            f"A term, estimate or standard error is blank or negative in {tables.name_rows(frame, wrong)}."
        )
    by_term = pd.DataFrame({"term": terms, "estimate": values, "variance": errors**2}).groupby(
        "term", sort=False
    )
    count = by_term.size()
    if count.min() < 2 or count.min() < count.max():
        raise InputError(
            f"Each term needs a row from each of at least two imputations; {count.idxmin()!r} has "
            f"{count.min()}."
        )
    mean, between = by_term["estimate"].mean(), (1 + 1 / count) * by_term["estimate"].var()
    total = by_term["variance"].mean() + between
    share, error = (between / total).fillna(0.0), np.sqrt(total)
    df = (count - 1) / share**2
    reach = stdtrit(df, (1 + confidence) / 2) * error
    return pd.DataFrame(
        {
            "estimate": mean,
            "std_error": error,
            "conf_low": mean - reach,
            "conf_high": mean + reach,
            "p_value": 2 * stdtr(df, -(mean / error).abs()),
            "df": df,
            "missing_information": share + (1 - share) * 2 / (df + 3),
            "imputations": count,
        }
    ).reset_index()


def _stacked(estimates: Data | Iterable[pd.DataFrame]) -> pd.DataFrame:
    if isinstance(estimates, str) or hasattr(estimates, "columns") or not isinstance(estimates, Iterable):
        return tables.as_frame(estimates)
    frames = [tables.as_frame(table) for table in estimates]
    if not frames:
        raise InputError("There are no estimates to pool.")
    return pd.concat(frames, ignore_index=True)
