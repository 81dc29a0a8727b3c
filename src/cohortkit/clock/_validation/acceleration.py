"""Age acceleration, and its comparison between groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from cohortkit.clock._data.sheet_columns import CONTROL
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError
from cohortkit.tables import covariates_of

FEWEST_CONTROLS = 5
_MOST_GROUPS = 50


def adjustment_matrix(table: pd.DataFrame, columns: Sequence[str]) -> Floats:
    """The named columns as numbers and dummies, with NaN throughout a row that has a blank."""
    matrix = np.empty((len(table), 0))
    if columns:
        covariates = covariates_of(table, list(columns))
        complete = ~np.any([*covariates.blanks.values(), np.zeros(len(table), bool)], axis=0)
        values = covariates.fit(complete)[1].matrix
        matrix = np.full((len(table), values.shape[1]), np.nan)
        matrix[complete] = values
    return matrix


def residual_from_controls(predicted: Floats, ages: Floats, controls: Bools, adjustment: Floats) -> Floats:
    """Predicted age less its regression on age and the adjustment, fitted on controls alone."""
    design = np.column_stack([np.ones(len(ages)), ages, adjustment])
    fitted = controls & np.isfinite(design).all(axis=1) & np.isfinite(predicted)
    if fitted.sum() < max(FEWEST_CONTROLS, 2 * design.shape[1]):
        return np.full(len(ages), np.nan)
    rows = design[fitted]
    solver = np.linalg.pinv(rows)
    # A level that no control has gives no expected age.
    estimable = np.abs(design - design @ (solver @ rows)).max(axis=1) < 1e-6 * np.abs(rows).max()
    return np.where(estimable, predicted - design @ (solver @ predicted[fitted]), np.nan)


def compare_groups(
    acceleration: Floats,
    groups: np.ndarray,
    ages: Floats,
    sex: np.ndarray | None,
    donors: Ints,
    confidence: float = 0.95,
    reference: str = CONTROL,
) -> pd.DataFrame:
    """Each group's extra acceleration over `reference`, or else the first group, at the same age and sex.

    The standard errors are HC3, summed within donors. A blank sex is a level of its own.
    """
    known = np.isfinite(acceleration) & pd.notna(groups)
    labels = groups[known].astype(str)
    levels = sorted(set(labels.tolist()), key=lambda level: (level != reference, level))
    if len(levels) > _MOST_GROUPS:
        raise InputError(f"At most {_MOST_GROUPS} groups can be compared, but there are {len(levels):,}.")
    members = labels[:, None] == np.array(levels[1:], dtype=str)
    sexes = [] if sex is None else [sex[known] == level for level in pd.unique(sex[known]) if level]
    design = np.column_stack([members, np.ones(len(labels)), ages[known], *sexes]).astype(float)
    solver = np.linalg.pinv(design)
    effects = solver @ acceleration[known]
    leverage = np.einsum("ij,ji->i", design, solver)
    residuals = (acceleration[known] - design @ effects) / np.maximum(1 - leverage, 1e-8)
    clusters = np.unique(donors[known], return_inverse=True)[1]

    rows = []
    for position, level in enumerate(levels[1:]):
        shares = np.bincount(clusters, solver[position] * residuals) ** 2
        sizes = [len(np.unique(clusters[labels == each])) for each in (level, levels[0])]
        estimable = abs((solver[position] @ design)[position] - 1) < 1e-6
        estimate = effects[position] if estimable else np.nan
        std_error = np.sqrt(shares.sum()) if estimable and min(sizes) > 1 else np.nan
        freedom = _welch_freedom(*sizes)
        margin = stdtrit(freedom, (1 + confidence) / 2) * std_error
        p_value = 2 * stdtr(freedom, -abs(estimate) / std_error) if std_error > 0 else np.nan
        n = int(members[:, position].sum())
        rows.append((level, levels[0], n, estimate, std_error, estimate - margin, estimate + margin, p_value))
    columns = ["term", "reference", "n", "estimate", "std_error", "conf_low", "conf_high", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def _welch_freedom(first: int, second: int) -> float:
    """Welch's degrees of freedom at equal variances: near the size of a much smaller group."""
    return (1 / first + 1 / second) ** 2 / sum(1 / (size**2 * max(size - 1, 1)) for size in (first, second))
