"""What a fit says about its own subjects: as a whole, and one by one."""

from typing import Any

import numpy as np

from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.hazard._classic import ParametricFit, StepFit
from cohortkit.hazard._cohort import Cohort
from cohortkit.hazard._curves import Fit
from cohortkit.hazard._effects import coefficients_with_ratios, has_coefficients, overall_risk, risk_table
from cohortkit.hazard._groups import Groups
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._model import Digest, HazardModel
from cohortkit.hazard._network import Ensemble
from cohortkit.hazard._scores import row_log_likelihoods, with_density

CENSORING = np.array(["exact", "left", "interval", "right", "uninformative"], dtype=object)


def median_follow_up(model: HazardModel, rows: Intervals) -> float:
    """The median time of the last observation: the right end for an event, and else the left."""
    ends = rows.last_seen
    followed = ends > np.maximum(rows.entry, model.first_time)
    return float(weighted_quantiles(ends[followed], rows.weights[followed], [0.5])[0])


def digest_of(groups: Groups, confidence: float) -> Digest:
    fit, cohort, at = groups.fit, groups.cohort, groups.time
    rows = cohort.rows
    if isinstance(fit, StepFit | ParametricFit) and has_coefficients(fit):
        terms = coefficients_with_ratios(fit, cohort.design.columns, confidence)
    elif cohort.design.terms:
        terms = risk_table(groups, None, np.array([at]), confidence)
    else:
        terms = overall_risk(groups, at, confidence)
    if isinstance(fit, Ensemble):
        log_likelihood = float(rows.weights @ row_log_likelihoods(fit, rows, cohort.x))
    else:
        log_likelihood = fit.log_likelihood
    events = np.flatnonzero(rows.event)
    weights = rows.weights[events]
    return Digest(
        row_types=rows.counts(),
        people=float(rows.weights.sum()),
        events=float(weights.sum()),
        median_width=float(weighted_quantiles(rows.right[events] - rows.left[events], weights, [0.5])[0]),
        at=at,
        log_likelihood=log_likelihood,
        terms=terms,
    )


def subject_columns(fit: Fit, cohort: Cohort, at: float) -> dict[str, Any]:
    rows = cohort.rows
    own = row_log_likelihoods(with_density(fit), rows, cohort.x)
    return {
        "censoring": CENSORING[rows.types()],
        "risk": -np.expm1(-fit.curve("cumulative", cohort.x, np.array([at]))[:, 0]),
        "log_likelihood": np.where(np.isfinite(own), own, np.nan),  # an event before `start` has none
    }
