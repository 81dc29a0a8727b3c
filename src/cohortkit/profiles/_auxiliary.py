"""Relates the chosen profiles to columns that did not form them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.choices import ProfileCovariateMethod, ProfileOutcomeMethod
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.columns import whiten
from cohortkit.errors import InputError, check_choice
from cohortkit.profiles._covariates import bch_logit, one_step_logit, three_step_logit
from cohortkit.profiles._estimate import posterior
from cohortkit.profiles._inference import Sampling
from cohortkit.profiles._input import Cohort
from cohortkit.profiles._model import CovariateFit, OutcomeFit, ProfilesModel
from cohortkit.profiles._outcomes import bch_means, bch_regression, three_step_means
from cohortkit.profiles._structure import Mixture
from cohortkit.results import wald_table
from cohortkit.results.clusters import clusters_used_up
from cohortkit.tables import quoted
from cohortkit.tables.design import Design


@dataclass(frozen=True)
class Column:
    """An outcome as a matrix: one column for a number, or a 0/1 column for each level."""

    name: str
    levels: tuple[str, ...]
    values: Floats  # NaN where blank

    @property
    def blank(self) -> Bools:
        return np.asarray(np.isnan(self.values[:, 0]))


def read_outcome(frame: pd.DataFrame, name: str, used: Bools, indicators: Sequence[str]) -> Column:
    """Words, labelled codes and ``C(name)`` are categories; anything else is a number."""
    declared = name not in frame.columns and name.startswith("C(") and name.endswith(")")
    name = tables.find_column(frame, name[2:-1].strip("` ") if declared else name)
    _refuse_indicators("outcome", [name], indicators)
    if declared or tables.is_categorical(frame, name):
        item = tables.categories(frame, name).within(used)
        varies, levels = len(item.levels) > 1, item.levels
        values = (
            np.column_stack([item.spread(unit) for unit in np.eye(len(levels))])
            if varies
            else np.empty((0, 0))
        )
    else:
        values, levels = tables.numbers(frame, name)[:, None], ()
        seen = values[used][~np.isnan(values[used])]
        varies = bool(len(seen) and np.ptp(seen))
    if not varies:
        raise InputError(f"The outcome {quoted(name)} is constant or blank in the rows used. Leave it out.")
    return Column(name, levels, values)


def read_covariates(
    frame: pd.DataFrame, terms: Sequence[str], used: Bools, indicators: Sequence[str]
) -> tuple[Design, Floats, Bools]:
    """The design, its values, and which of the `used` rows have every covariate."""
    covariates, complete = tables.covariates_of(frame, terms), used.copy()
    _refuse_indicators("covariate", covariates.blanks, indicators)
    for blank in covariates.blanks.values():
        complete &= ~blank
    design, arrays = covariates.fit(complete)
    if design.smooths or not design.columns:
        raise InputError(
            "Covariates of profiles are columns or plain terms, such as age, C(site) or poly(age, 2)."
        )
    return design, arrays.matrix, complete


def rows_among(cohort: Cohort, complete: Bools, x: Floats | None = None) -> tuple[Ints, Sampling]:
    """The cohort's `complete` rows, which must have clusters to spare beside the covariates `x`."""
    rows = np.flatnonzero(complete[cohort.used])
    sampling = cohort.sampling.take(rows)
    if sampling.clusters is not None:
        z = np.empty((len(rows), 0)) if x is None else whiten(x.T.copy(), sampling.weights)[0].T
        clusters_used_up(z, sampling.weights, sampling.clusters)
    return rows, sampling


def _refuse_indicators(role: str, names: Iterable[str], indicators: Sequence[str]) -> None:
    for name in names:
        if name in indicators:
            raise InputError(
                f"{quoted(name)} is an indicator, so it differs between profiles by design and is no {role}."
            )


class Assignment:
    """The subjects under one chosen model."""

    def __init__(self, model: ProfilesModel, cohort: Cohort, rivals: Sequence[Mixture]) -> None:
        self.model, self.cohort, self._rivals = model, cohort, rivals
        self._indicators = model.measurement.names

    @cached_property
    def posterior(self) -> Floats:
        return posterior(self.cohort.data, self.model.fit.structure, self.model.estimate.mixture)

    @cached_property
    def assigned(self) -> Ints:
        return np.asarray(self.posterior.argmax(axis=1))

    def bch_weights(self) -> Floats:
        return self.model.estimate.bch_weights()[self.assigned]

    def _among(self, complete: Bools, x: Floats | None = None) -> tuple[Ints, Sampling]:
        """Rows are dropped only now, so that the error matrix comes from everybody."""
        if self.model.fit.classes < 2:
            raise InputError(
                "The chosen model has one profile, so there is nothing to compare. Select another."
            )
        return rows_among(self.cohort, complete, x)

    def covariates(self, terms: Sequence[str], method: str) -> CovariateFit:
        check_choice("The covariate method", method, get_args(ProfileCovariateMethod))
        design, x, complete = read_covariates(self.cohort.frame, terms, self.cohort.used, self._indicators)
        (rows, sampling), estimate, refitted = self._among(complete, x), self.model.estimate, None
        if method == "one-step":
            if self.model.measurement.bounds is not None:
                raise InputError("The one-step model cannot bound the variances. Use the three-step method.")
            data, optima = self.cohort.data.take(rows), [estimate.mixture, *self._rivals]
            logit, refitted = one_step_logit(x, data, self.model.fit.structure, optima, sampling)
        elif method == "bch":
            logit = bch_logit(x, self.bch_weights()[rows], sampling)
        else:
            estimate.bch_weights()  # refuses an error matrix under which the assignments say nothing
            logit = three_step_logit(
                x, self.assigned[rows], estimate.errors, estimate.mixture.proportions, sampling
            )
        sources = tuple(term.label for term in design.terms for _ in term.names())
        return CovariateFit(method, design.columns, sources, logit, refitted)

    def outcome(self, name: str, method: str) -> OutcomeFit:
        check_choice("The outcome method", method, get_args(ProfileOutcomeMethod))
        column = read_outcome(self.cohort.frame, name, self.cohort.used, self._indicators)
        complete = self.cohort.used & ~column.blank
        (rows, sampling), y, estimate = self._among(complete), column.values[complete], self.model.estimate
        weights = self.bch_weights()[rows]
        if method == "bch" or column.levels:
            return OutcomeFit("bch", column.name, column.levels, bch_means(y, weights, sampling))
        means = three_step_means(
            y[:, 0], self.assigned[rows], estimate.errors, estimate.mixture.proportions, sampling
        )
        return OutcomeFit(method, column.name, (), means)

    def regression(self, outcome: str, terms: Sequence[str], slopes: str, confidence: float) -> pd.DataFrame:
        check_choice("slopes", slopes, ("equal", "varying"))
        column = read_outcome(self.cohort.frame, outcome, self.cohort.used, self._indicators)
        if len(column.levels) > 2:
            raise InputError(
                f"BCH regression needs a number or two levels, and {quoted(column.name)} has more."
            )
        design, x, complete = read_covariates(
            self.cohort.frame, terms, self.cohort.used & ~column.blank, self._indicators
        )
        (rows, sampling), names = self._among(complete, x), design.columns
        estimate, covariance = bch_regression(
            column.values[complete, -1],
            x,
            self.bch_weights()[rows],
            sampling,
            slopes == "varying",
            bool(column.levels),
        )
        cells: list[tuple[object, str]] = [(label, "(Intercept)") for label in self.model.labels]
        cells += [(None, name) for name in names]
        if slopes == "varying":
            cells = [(label, name) for label in self.model.labels for name in ("(Intercept)", *names)]
        table = wald_table([name for _, name in cells], estimate, np.sqrt(np.diag(covariance)), confidence)
        table.insert(0, "profile", pd.array([label for label, _ in cells]))
        return table.assign(scale="log odds" if column.levels else "mean", n=sampling.weights.sum())

    def local_dependence(self) -> pd.DataFrame:
        data, mixture, measurement = self.cohort.data, self.model.estimate.mixture, self.model.measurement
        kept = measurement.telling_categories
        columns = np.vstack([data.values, data.dummies()[kept]])
        observed = np.vstack([data.observed, np.repeat(data.codes >= 0, data.levels, axis=0)[kept]])
        centres = np.hstack([mixture.means, mixture.probabilities[:, kept]])
        products, squares = np.empty((2, mixture.classes + 1, len(columns), len(columns)))
        for k, centre in enumerate(centres, start=1):
            residuals = (columns - centre[:, None]) * observed
            weighted = residuals * (data.weights * self.posterior[:, k - 1])
            products[k], squares[k] = weighted @ residuals.T, (weighted * residuals) @ observed.T
        products[0], squares[0] = products[1:].sum(axis=0), squares[1:].sum(axis=0)
        scale = np.sqrt(squares * squares.transpose(0, 2, 1))
        correlations = products / np.where(scale > 1e-3, scale, np.nan)
        categories = [pair for pair, keep in zip(measurement.categories, kept, strict=True) if keep]
        owners = np.array([*measurement.continuous, *(name for name, _ in categories)])
        terms = np.array([*measurement.continuous, *(f"{name}[{level}]" for name, level in categories)])
        first, second = np.nonzero(np.triu(owners[:, None] != owners))
        headers = ["correlation", *(f"correlation_{label}" for label in self.model.labels)]
        values = dict(zip(headers, correlations[:, first, second], strict=True))
        return pd.DataFrame({"first": terms[first], "second": terms[second], **values})
