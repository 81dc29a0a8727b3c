"""What `fit_hazard` returns."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cohortkit import tables
from cohortkit.compute import Floats, Scheduler, Seed, root_seed, stream, workers
from cohortkit.errors import InputError, as_list, check_choice
from cohortkit.hazard import _effects, _plots, _report
from cohortkit.hazard._classic import ParametricFit, StepFit
from cohortkit.hazard._cohort import Cohort, Columns, read_cohort
from cohortkit.hazard._comparison import FOLDS, cross_validate
from cohortkit.hazard._curves import CurveKind, person_band, population_band, population_hazard
from cohortkit.hazard._digest import digest_of, median_follow_up, subject_columns
from cohortkit.hazard._estimators import SMOOTH_MODELS, Options
from cohortkit.hazard._groups import Choice, Groups
from cohortkit.hazard._imputation import completed_data
from cohortkit.hazard._model import Digest, HazardModel
from cohortkit.hazard._network import Ensemble
from cohortkit.hazard._peaks import find_peaks
from cohortkit.hazard._quantiles import person_quantiles, population_quantiles, search_grid
from cohortkit.hazard._scores import score
from cohortkit.hazard._strata import Strata
from cohortkit.hazard._times import checked_levels, checked_times, curve_times, round_times
from cohortkit.report import Block, Content, Reported
from cohortkit.results import subject_table
from cohortkit.tables import Data
from cohortkit.tables.limits import MAX_CELLS, check_limit
from cohortkit.text import Text

PEAK_STREAM = 300


class HazardResult(Reported[HazardModel, Cohort]):
    """A fitted hazard model.

    Methods that describe a population take ``by`` or ``standardise``. ``by="sex"`` gives the subgroups as
    they were observed; a number is cut into thirds, or as in ``by={"age": [40, 60]}``.
    ``standardise="sex"`` gives everybody each level in turn; a number is set to its quartiles, or as in
    ``standardise={"age": [40, 60]}``. They use the fit's own subjects, or those of ``data``.
    """

    analysis = "hazard"
    model_type = HazardModel
    title = Text("Hazard and survival from interval-censored times")
    plots = _plots.PLOTS

    def tidy(self) -> pd.DataFrame:
        """A row per term.

        Cox, proportional-odds and parametric models give coefficients, and beside them the ratios that they
        imply. The others give `risk_ratios` by time ``at``; without covariates, the risk itself.

        A Cox or proportional-odds ``estimate`` maximises the likelihood, and is too large in small samples.
        ``corrected_estimate`` and the corrected ratio are the ones to quote; limits and p values are theirs.
        """
        return self.digest.terms.copy()

    def glance(self) -> pd.DataFrame:
        """One row. ``df`` is effective for the smooth models; ``n`` and ``events`` are sums of weights."""
        digest, df = self.digest, float(self.model.fit.n_parameters)
        values = {
            "model": self.settings["model"],
            "n": int(digest.people) if digest.people.is_integer() else digest.people,
            "events": int(digest.events) if digest.events.is_integer() else digest.events,
            "converged": self.model.fit.converged,
            "log_likelihood": digest.log_likelihood,
            "df": df,
            "aic": 2 * df - 2 * digest.log_likelihood,
            "bic": np.log(digest.people) * df - 2 * digest.log_likelihood,
            **asdict(digest.row_types),
            "median_width": digest.median_width,
            "at": digest.at,
            "last_time": self.model.last_time,
        }
        return pd.DataFrame([values])

    def augment(self, data: Data | None = None) -> pd.DataFrame:
        """Every input row, with its ``censoring``, ``risk`` by time ``at`` and ``log_likelihood``."""
        cohort = self.cohort(data)
        return subject_table(
            cohort.frame, cohort.used, subject_columns(self.model.fit, cohort, self.digest.at)
        )

    def predict(
        self,
        new: Data | None = None,
        times: ArrayLike | None = None,
        kind: CurveKind | Literal["quantiles"] = "survival",
        *,
        extrapolate: bool = False,
    ) -> pd.DataFrame:
        """Each new person's curve, with pointwise bands. A row with a blank covariate gets blanks.

        Parameters
        ----------
        new
            The people. By default they are the fit's own; a model without covariates needs none.
        times
            By default, a few round times within follow-up.
        kind
            ``"survival"``, ``"risk"``, ``"hazard"`` or ``"cumulative-hazard"``. ``"quantiles"`` gives
            the quartiles of `quantiles` instead.
        extrapolate
            Allow times after the end of follow-up. A parametric model allows them anyway, with a warning.

        Returns
        -------
        pandas.DataFrame
            ``row`` (the position in `new`), ``time``, ``estimate``, ``conf_low`` and ``conf_high``.
        """
        check_choice("kind", kind, (*get_args(CurveKind), "quantiles"))
        if kind == "quantiles":
            if times is not None:
                raise InputError("Quantiles are times themselves, so they take no times.")
            return self.quantiles(new, extrapolate=extrapolate)
        grid = round_times(self.model)[1:] if times is None else checked_times(self.model, times, extrapolate)
        x = self._new_rows(new, len(grid))
        known = ~np.isnan(x).any(axis=1)
        band = np.full((3, len(x), len(grid)), np.nan)
        band[:, known] = person_band(self.model.fit, kind, x[known], grid, self.settings["confidence"])
        self._blank_before_entry(kind, band, grid)
        return _long("row", np.arange(len(x)), "time", grid, band)

    def curves(
        self,
        times: ArrayLike | None = None,
        kind: CurveKind = "survival",
        *,
        by: Choice = None,
        standardise: Choice = None,
        extrapolate: bool = False,
        data: Data | None = None,
    ) -> pd.DataFrame:
        """Population curves, made from the mean of people's survival.

        Returns
        -------
        pandas.DataFrame
            ``group``, ``time``, ``estimate``, ``conf_low``, ``conf_high``, and ``extrapolated``: whether
            the time is past the group's own follow-up.
        """
        check_choice("kind", kind, get_args(CurveKind))
        fit, groups = self.model.fit, self.groups(data)
        chosen = groups.choose(by, standardise)
        grid = self._grid(times, kind, groups, extrapolate)
        confidence = self.settings["confidence"]
        band = np.stack(
            [population_band(fit, kind, group.people, grid, confidence) for group in chosen], axis=1
        )
        self._blank_before_entry(kind, band, grid)
        table = _long("group", [group.label for group in chosen], "time", grid, band)
        return table.assign(extrapolated=np.concatenate([grid > group.follow_up for group in chosen]))

    def quantiles(
        self,
        new: Data | None = None,
        levels: ArrayLike = (0.25, 0.5, 0.75),
        *,
        by: Choice = None,
        standardise: Choice = None,
        extrapolate: bool = False,
        data: Data | None = None,
    ) -> pd.DataFrame:
        """The time by which each share has had the event: for each `new` person, or else for populations.

        A time or limit that is not reached within follow-up is infinite, unless `extrapolate`.
        """
        model, confidence = self.model, self.settings["confidence"]
        levels = checked_levels(levels)
        grid = search_grid(model.last_time, extrapolate)
        if new is None:
            chosen = self.groups(data).choose(by, standardise)
            bands = [
                population_quantiles(model.fit, group.people, levels, grid, confidence) for group in chosen
            ]
            table = _long(
                "group", [group.label for group in chosen], "level", levels, np.stack(bands, axis=1)
            )
            ends = np.repeat([group.follow_up for group in chosen], len(levels))
            return table.assign(extrapolated=np.isfinite(table["estimate"]) & (table["estimate"] > ends))
        if by is not None or standardise is not None:
            raise InputError(
                "by and standardise describe populations. Give their people as data=, not as new."
            )
        x = self._new_rows(new, len(levels))
        known = ~np.isnan(x).any(axis=1)
        band = np.full((3, len(x), len(levels)), np.nan)
        band[:, known] = person_quantiles(model.fit, x[known], levels, grid, confidence)
        return _long("row", np.arange(len(x)), "level", levels, band)

    def risk_ratios(
        self, standardise: Choice = None, times: ArrayLike | None = None, *, data: Data | None = None
    ) -> pd.DataFrame:
        """Standardised risk ratios (``estimate``) and differences by time ``at``, or by `times`.

        Each value of one variable, or of all, is compared with the first. The ratio's limits and p value
        come from its logarithm.
        """
        grid = checked_times(self.model, self.digest.at if times is None else times, False)
        return _effects.risk_table(self.groups(data), standardise, grid, self.settings["confidence"])

    def hazard_ratios(
        self, standardise: Choice = None, times: ArrayLike | None = None, *, data: Data | None = None
    ) -> pd.DataFrame:
        """Hazard ratios over time: the geometric mean of people's own ratios, which Cox holds constant."""
        groups = self.groups(data)
        grid = self._grid(times, "hazard", groups, False)
        return _effects.hazard_ratio_table(groups, standardise, grid, self.settings["confidence"])

    def peaks(
        self, *, by: Choice = None, standardise: Choice = None, data: Data | None = None
    ) -> pd.DataFrame:
        """The peaks of population hazards within follow-up.

        Returns
        -------
        pandas.DataFrame
            ``group``, ``time`` with its limits, the ``hazard`` there, the ``share`` of draws from the fit's
            uncertainty that show the peak, and ``claimed``: whether that is at least 95%.
        """
        fit, groups, parts = self._smooth_fit("Peaks come"), self.groups(data), []
        grid = curve_times(self.model, "hazard", groups.cohort.rows)
        for group in groups.choose(by, standardise):
            within = grid[: max(np.searchsorted(grid, group.follow_up), 1)]
            log_hazard = population_hazard(fit, group.people, within).log()
            random = stream(self.settings["seed"], PEAK_STREAM)
            parts.append(find_peaks(within, log_hazard, self.settings["confidence"], random))
            parts[-1].insert(0, "group", pd.Series([group.label] * len(parts[-1]), dtype=str))
        return pd.concat(parts, ignore_index=True)

    def tests(self, data: Data | None = None) -> pd.DataFrame:
        """Each term's likelihood-ratio test, adjusted for the others, and its unadjusted log-rank test.

        A model without coefficients is tested through the Cox model. Clusters call for robust Wald tests.
        For a loaded result, `data` must be the data that it was fitted to.
        """
        cohort = self.cohort(data)
        if data is not None and cohort.account.used != self.rows.used:
            raise InputError(
                f"The tests need the fit's own {self.rows.used:,} rows, not {cohort.account.used:,}."
            )
        return _effects.significance_table(self.model.fit, cohort)

    def evaluate(self, data: Data | None = None) -> pd.DataFrame:
        """Log-likelihood, calibration and concordance on new `data`. On the fit's own they are optimistic."""
        if self.settings["start"]:
            raise InputError("A fit with start says nothing of earlier events, so it cannot be scored.")
        cohort = self.cohort(data)
        scores = score(self.model.fit, cohort.rows, cohort.x).summary(cohort.rows.weights)
        return pd.DataFrame([{"n": cohort.account.used, "left_out": int((~cohort.used).sum()), **scores}])

    def compare(
        self,
        models: Sequence[str] = ("spline", "cox", "weibull"),
        *,
        folds: int = FOLDS,
        repeats: int = 1,
        data: Data | None = None,
        jobs: int | None = None,
        scheduler: Scheduler = None,
    ) -> pd.DataFrame:
        """Cross-validate this model and others on the same folds, which keep each cluster whole.

        Turnbull's estimate enters without covariates, as a baseline.

        Returns
        -------
        pandas.DataFrame
            The held-out scores of `evaluate`, and each model's ``difference`` in log-likelihood from the
            best, with its paired standard error.
        """
        names = [self.settings["model"], *as_list(models)]
        with workers(jobs, scheduler):
            return cross_validate(self.cohort(data), names, self._from_settings(Options), folds, repeats)

    def impute(
        self, imputations: int = 20, *, seed: Seed | None = None, data: Data | None = None
    ) -> pd.DataFrame:
        """Completed data sets, stacked: the rows used, with ``imputation``, ``time`` and ``status``.

        Right-censored rows stay censored. Analyse each set, and combine the results with `pool`.
        """
        root = self.settings["seed"] if seed is None else root_seed(seed)
        table = completed_data(self._smooth_fit("Imputations come"), self.cohort(data), imputations, root)
        if self.settings["weights"] in table:
            table[self.settings["weights"]] = 1
        return table

    def masses(self) -> pd.DataFrame:
        """Turnbull's estimate itself: the ``mass`` somewhere in each interval (``lower``, ``upper``].

        Each group's rows start with its value in every column of the design.
        """
        fit, names = self.model.fit, self.model.design.columns
        if isinstance(fit, Strata):
            parts = [
                (dict(zip(names, pattern, strict=True)), own)
                for pattern, own in zip(fit.patterns, fit.fits, strict=True)
            ]
        elif isinstance(fit, StepFit) and not names:
            parts = [({}, fit)]
        else:
            raise InputError(f"Masses come from the turnbull model, not from {self.settings['model']}.")
        masses = [
            pd.DataFrame(group | {"lower": own.lower, "upper": own.upper, "mass": own.mass})
            for group, own in parts
        ]
        return pd.concat(masses, ignore_index=True)

    @cached_property
    def digest(self) -> Digest:
        """Counts, the log-likelihood and the table of terms."""
        return self.model.digest or digest_of(self._own_groups, self.settings["confidence"])

    def cohort(self, data: Data | None = None) -> Cohort:
        """The checked rows of `data`, or the fit's own."""
        if data is None:
            return self.subjects_for("this")
        columns = self._from_settings(Columns)
        return read_cohort(self.settings["formula"], tables.as_frame(data), columns, self.model.design)

    def groups(self, data: Data | None = None) -> Groups:
        """The populations of `data`, or of the fit's own subjects."""
        return self._own_groups if data is None else Groups(self.model.fit, self.cohort(data), self.digest.at)

    @cached_property
    def _own_groups(self) -> Groups:
        cohort = self.cohort()
        return Groups(
            self.model.fit, cohort, self.settings["at"] or median_follow_up(self.model, cohort.rows)
        )

    def _from_settings(self, options: type[Any]) -> Any:
        return options(**{field.name: self.settings[field.name] for field in fields(options)})

    def _grid(self, times: ArrayLike | None, kind: CurveKind, groups: Groups, extrapolate: bool) -> Floats:
        if times is None:
            return curve_times(self.model, kind, groups.cohort.rows)
        return checked_times(self.model, times, extrapolate)

    def _new_rows(self, new: Data | None, per_row: int) -> Floats:
        if new is None and not self.model.design.terms:
            return np.empty((1, 0))
        frame = self.cohort().frame if new is None else tables.as_frame(new)
        check_limit(
            "The prediction", len(frame) * per_row, "rows", MAX_CELLS // 5, "Ask for fewer people or times."
        )
        return self.model.design.build(frame).matrix

    def _blank_before_entry(self, kind: CurveKind, band: Floats, times: Floats) -> None:
        """Only a parametric model says anything of the hazard before anybody was observed."""
        if kind == "hazard" and not isinstance(self.model.fit, ParametricFit):
            band[..., times < self.model.first_time] = np.nan

    def _smooth_fit(self, subject: str) -> Ensemble:
        if self.settings["model"] not in SMOOTH_MODELS or not isinstance(self.model.fit, Ensemble):
            raise InputError(
                f"{subject} from the network or spline model, not from {self.settings['model']}."
            )
        return self.model.fit

    def _complete_model(self) -> HazardModel:
        return replace(self.model, digest=self.digest)

    def _summary(self) -> Sequence[Block]:
        return _report.summary(self)

    def _content(self) -> Content:
        return _report.content(self)


def _long(outer: str, labels: ArrayLike, inner: str, values: Floats, band: Floats) -> pd.DataFrame:
    """A row for each label and value, from estimates and limits of shape 3 x labels x values."""
    columns = {outer: np.repeat(labels, len(values)), inner: np.tile(values, band.shape[1])}
    return pd.DataFrame(columns | dict(zip(_effects.LIMITS, band.reshape(3, -1), strict=True)))
