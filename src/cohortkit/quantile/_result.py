"""A fitted quantile model, and the questions that it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, TypeVar

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Bools, Floats, Ints, Scheduler, workers
from cohortkit.errors import InputError, check_choice, warn
from cohortkit.quantile import _checks, _plots, _report
from cohortkit.quantile._checks import Fitted, Refits
from cohortkit.quantile._model import Curve, QuantileModel
from cohortkit.report import Block, Content, Reported
from cohortkit.results import normal_multiplier, ratios, subject_table, wald_table
from cohortkit.text import Text

Answer = TypeVar("Answer")
_BLOCK = 50_000


@dataclass(frozen=True)
class Subjects:
    """What a saved model goes without. `positions` are the input rows that make up the cohort."""

    frame: pd.DataFrame
    positions: Ints
    fitted: Fitted
    jobs: int | None
    scheduler: Scheduler


class QuantileResult(Reported[QuantileModel, Subjects]):
    """The result of `cohortkit.fit_quantile`.

    The kinds of `plot` are "effects" (the curves if there are any, else the coefficients), "coefficients",
    "curves", "survival", "levels", "methods" and "sensitivity". Those with a panel per term take `terms`.
    """

    analysis = "quantile"
    model_type = QuantileModel
    title = Text("Censored quantile regression")
    plots: ClassVar[Mapping[str, Callable[..., None]]] = _plots.PLOTS
    _remedy = "a new fit"

    @property
    def confidence(self) -> float:
        return float(self.settings["confidence"])

    @property
    def shares_slopes(self) -> bool:
        """Whether there are slopes, and several levels to share them."""
        return bool(self.model.terms) and len(self.model.levels) > 1

    @property
    def has_blanks(self) -> bool:
        """Whether there are slopes, and rows of blank status at hand behind them."""
        if self.subjects is None or not self.model.terms:
            return False
        return bool(np.isnan(self.subjects.fitted.cohort.status).any())

    def tidy(self) -> pd.DataFrame:
        """A row per linear term, curve and intercept, as `kind` says.

        A `vc` curve's row gives its mean over the central 90% of u; a centred curve's, such as ``s(u)``,
        gives its change from the lower to the upper quartile of u. `p_constant` tests that the curve is flat.
        For a log time, `time_ratio` is exp(estimate).
        """
        model = self.model
        linear, levels = len(model.design.columns), len(model.levels)
        contrasts = np.vstack(
            [np.pad(model.term_contrasts, ((0, 0), (0, levels))), np.eye(model.width + levels)[model.width :]]
        )
        errors = model.errors(contrasts)
        errors[np.flatnonzero(model.without_interval)] = np.nan
        names = [*model.terms, *(f"Intercept[{label}]" for label in _level_labels(model.levels))]
        table = wald_table(names, contrasts @ model.coefficients, errors, self.confidence)
        curves = ["curve mean" if curve.basis.centre is None else "curve change" for curve in model.curves]
        table["kind"] = ["slope"] * linear + curves + ["intercept"] * levels
        if model.curves:
            table["p_constant"] = [np.nan] * linear + [c.p_constant for c in model.curves] + [np.nan] * levels
        if model.logged:
            for name, source in (("", "estimate"), ("_low", "conf_low"), ("_high", "conf_high")):
                table[f"time_ratio{name}"] = ratios(table[source].where(table["kind"] != "intercept"))
        return table

    def glance(self) -> pd.DataFrame:
        """One row. `objective` is the loss reached; the model has no likelihood, so no AIC or BIC."""
        return pd.DataFrame([self.model.facts | dict.fromkeys(("log_likelihood", "aic", "bic"), np.nan)])

    def curves(self, at: Sequence[float] | Floats | None = None) -> pd.DataFrame:
        """Each curve with its pointwise interval, over the central 90% of u or `at` given values.

        `band_low` and `band_high` hold the whole curve at once over that range, and are blank outside it.
        """
        if not self.model.curves:
            raise InputError("The formula has no vc() or s() term, so there is no curve.")
        return pd.concat([self._curve(curve, at) for curve in self.model.curves], ignore_index=True)

    def predict(self, new: tables.Data, *, scale: Literal["time", "outcome"] = "time") -> pd.DataFrame:
        """Each person's quantile at each level, with its confidence interval.

        For an outcome ``log(t)`` these are values of t, unless `scale` is "outcome". `beyond_horizon`
        marks a quantile that follow-up does not reach for such a person: read it as "at least the horizon".
        """
        check_choice("scale", scale, ("time", "outcome"))
        fitted, errors, horizons = self._quantiles(tables.as_frame(new))
        reach = normal_multiplier(self.confidence) * errors
        shown = ratios if self.model.logged and scale == "time" else np.asarray
        levels = self.model.levels
        return pd.DataFrame(
            {
                "row": np.repeat(np.arange(len(fitted)), len(levels)),
                "level": np.tile(levels, len(fitted)),
                "estimate": shown(fitted.ravel()),
                "conf_low": shown((fitted - reach).ravel()),
                "conf_high": shown((fitted + reach).ravel()),
                "horizon": shown(np.repeat(horizons, len(levels))),
                "beyond_horizon": (fitted >= horizons[:, None]).ravel(),
            }
        )

    def augment(self, data: tables.Data | None = None) -> pd.DataFrame:
        """The input's rows with their fitted quantiles and horizon, on the scale of `predict`.

        The fit's own rows also get `working_status`, the status or what stood for it, `event_probability`
        from the status model, and `censoring_weight`.
        """
        if data is None:
            frame, used, columns = self._own_rows()
            fitted, _, _ = self._quantiles(frame[used])
        else:
            frame = tables.as_frame(data)
            fitted, _, horizons = self._quantiles(frame)
            used = ~np.isnan(fitted[:, 0])
            columns = {"horizon": horizons}
        shown = ratios if self.model.logged else np.asarray
        names = [f"quantile_{label}" for label in _level_labels(self.model.levels)]
        columns |= {"horizon": shown(columns["horizon"]), **dict(zip(names, shown(fitted).T, strict=True))}
        return subject_table(frame, used, columns)

    def single_levels(self) -> pd.DataFrame:
        """Each term's estimate when each level is fitted alone. Thinly supported levels are left out."""
        return self._long("level", self._level_check.fits)

    def shared_slope_test(self) -> pd.DataFrame:
        """Bootstrap p-values for a term's being the same at every level; the last row tests all at once."""
        check = self._level_check
        return pd.DataFrame(
            {"term": [*self.model.terms, "(all)"], "p_value": [*check.p_values, check.p_value]}
        )

    def compare_methods(self) -> pd.DataFrame:
        """Each term's estimate by the four methods, on the same knots; blank where a method has no fit."""
        return self._long("method", self._methods)

    def sensitivity(self, shifts: Sequence[float] | None = None) -> pd.DataFrame:
        """Each term's estimate if the log odds of an event in blank rows are off by `shift` (-3 to 3)."""
        if shifts is None:
            return self._long("shift", self._shifted)
        wanted = np.asarray(shifts, dtype=float)
        if wanted.ndim != 1 or not (np.abs(wanted) <= 50).all():
            raise InputError(f"shifts must be a list of numbers between -50 and 50, not {shifts!r}.")
        return self._long("shift", self._check(lambda fitted: _checks.shift_blanks(fitted, wanted)))

    def tipping_points(self) -> pd.DataFrame:
        """Per term, the shifts nearest 0 that change whether its interval holds 0; blank if none does."""
        rows = []
        for term, curve in self.sensitivity().groupby("term", sort=False):
            shifts, low, high = curve[["shift", "conf_low", "conf_high"]].to_numpy().T
            rows.append((term, *(_checks.tipping_point(shifts, low, high, side) for side in (-1, 1))))
        return pd.DataFrame(rows, columns=["term", "negative", "positive"])

    def further_tables(self) -> dict[str, pd.DataFrame]:
        """The numbers behind the report's figures, by name."""
        found = {"curves": self.curves()} if self.model.curves else {}
        if self.shares_slopes:
            found |= {"single_levels": self.single_levels(), "shared_slope_test": self.shared_slope_test()}
        if self.has_blanks:
            found |= {"methods": self.compare_methods(), "sensitivity": self.sensitivity()}
        return found

    def _summary(self) -> Sequence[Block]:
        return _report.summary(self)

    def _content(self) -> Content:
        return _report.content(self)

    @cached_property
    def _level_check(self) -> _checks.LevelCheck:
        return self._check(_checks.check_levels_agree)

    @cached_property
    def _methods(self) -> Refits:
        return self._check(_checks.compare_methods)

    @cached_property
    def _shifted(self) -> Refits:
        return self._check(lambda fitted: _checks.shift_blanks(fitted, _checks.SHIFTS))

    def _check(self, check: Callable[[Fitted], Answer]) -> Answer:
        subjects = self.subjects_for("this check")
        with workers(subjects.jobs, subjects.scheduler):
            return check(subjects.fitted)

    def _long(self, name: str, refits: Refits) -> pd.DataFrame:
        terms = np.repeat(self.model.terms, len(refits.labels)).tolist()
        errors = np.where(self.model.without_interval, np.nan, refits.errors)
        table = wald_table(terms, refits.estimates.T.ravel(), errors.T.ravel(), self.confidence)
        table.insert(1, name, refits.labels * len(self.model.terms))
        return table

    def _curve(self, curve: Curve, at: Sequence[float] | Floats | None) -> pd.DataFrame:
        u = curve.grid if at is None else np.array(at, dtype=float, ndmin=1)
        _warn_outside(curve, u)
        contrasts = curve.contrasts(u, self.model.width)
        values, errors = contrasts @ self.model.coefficients[: self.model.width], self.model.errors(contrasts)
        table = wald_table([curve.label] * len(u), values, errors, self.confidence).drop(columns="p_value")
        table.insert(1, "u", u)
        reach = np.where((u >= curve.spread[0]) & (u <= curve.spread[-1]), curve.band * errors, np.nan)
        return table.assign(band_low=values - reach, band_high=values + reach)

    def _quantiles(self, frame: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
        model = self.model
        arrays = model.design.build(frame)
        for curve, (_, u) in zip(model.curves, arrays.smooths, strict=True):
            _warn_outside(curve, u)
        fitted, errors = np.empty((2, len(frame), len(model.levels)))
        horizons = np.empty(len(frame))
        for low in range(0, len(frame), _BLOCK):
            rows = slice(low, low + _BLOCK)
            smooths = tuple((None if x is None else x[rows], u[rows]) for x, u in arrays.smooths)
            block = tables.Arrays(arrays.matrix[rows], smooths)
            (fitted[rows], errors[rows]), horizons[rows] = model.quantiles(block), model.horizons(block)
        horizons[np.isnan(fitted[:, 0])] = np.nan
        return fitted, errors, horizons

    def _own_rows(self) -> tuple[pd.DataFrame, Bools, dict[str, Floats]]:
        subjects = self.subjects_for("augment() without data")
        fit = subjects.fitted.estimate
        used = np.zeros(len(subjects.frame), bool)
        used[subjects.positions[fit.rows]] = True
        weights, back = fit.weighting.weights, np.argsort(fit.rows)
        columns = {
            "working_status": weights.statuses.working,
            "event_probability": np.where(
                fit.weighting.sample.modelled, weights.statuses.probability, np.nan
            ),
            "censoring_weight": weights.weight,
            "horizon": weights.horizon,
        }
        return subjects.frame, used, {name: values[back] for name, values in columns.items()}


def _level_labels(levels: Floats) -> list[str]:
    """Three digits, or as many as tell the levels apart."""
    labels = ([f"{level:.{digits}g}" for level in levels] for digits in range(3, 18))
    return next(names for names in labels if len(set(names)) == len(levels))


def _warn_outside(curve: Curve, u: Floats) -> None:
    low, high = curve.basis.knots[[0, -1]]
    if outside := np.count_nonzero((u < low) | (u > high)):
        warn(
            f"{outside:,} of the values lie outside {low:g} to {high:g}, where {curve.label} was fitted. "
            "The curve is held at its boundary value there."
        )
