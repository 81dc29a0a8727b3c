"""The result of `fit_profiles`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import progress
from cohortkit.errors import InputError, as_list, warn
from cohortkit.profiles import _plots, _report, _tables
from cohortkit.profiles._auxiliary import Assignment
from cohortkit.profiles._cautions import NOT_IDENTIFIED, auxiliary_warnings
from cohortkit.profiles._comparison import Comparison
from cohortkit.profiles._estimate import posterior
from cohortkit.profiles._inference import Uncertainty
from cohortkit.profiles._input import read_new
from cohortkit.profiles._model import CovariateFit, Fit, OutcomeFit, ProfilesModel
from cohortkit.profiles._search import SAME_OPTIMUM
from cohortkit.profiles._selection import choose, find_fit
from cohortkit.profiles._subjects import Subjects, reattach
from cohortkit.report import Block, Content, Reported
from cohortkit.results import Record, subject_table
from cohortkit.tables import Data
from cohortkit.text import Text


class ProfilesResult(Reported[ProfilesModel, Subjects]):
    """Every model that `fit_profiles` fitted. All but `glance` answer for the selected one.

    Profiles are numbered from 1 in order of size. Plots: ``"profiles"`` (takes ``scale="z"`` or
    ``"raw"``), ``"criteria"``, ``"densities"`` and ``"dendrogram"``.
    """

    analysis = "profiles"
    model_type = ProfilesModel
    title = Text("Latent profile analysis")
    plots: ClassVar[Mapping[str, Callable[..., None]]] = _plots.PLOTS
    _remedy = "select(data=...) or a new fit"

    def __init__(self, model: ProfilesModel, record: Record, subjects: Subjects | None = None) -> None:
        super().__init__(model, record, subjects)
        if not model.measurement.continuous:
            self.title = Text("Latent class analysis")
        self._comparisons: dict[bool, Comparison] = {}

    def select(
        self,
        classes: int | None = None,
        variances: str | None = None,
        covariances: str | None = None,
        *,
        names: Sequence[str] | None = None,
        data: Data | None = None,
    ) -> "ProfilesResult":
        """The result for another row of `glance`, or with named profiles. Nothing is refitted.

        Of several models that match, the one with the lowest BIC is taken; with no condition, the
        selected one stays. `names` go to the profiles in order. A loaded result needs the original
        `data` to repeat its covariate and outcome analyses.
        """
        wanted = (classes, variances, covariances)
        subjects = self.subjects if data is None else reattach(self.model, self.settings, data)
        model = self.model if data is None else self._complete_model()
        chosen = model.chosen if wanted == (None, None, None) else find_fit(model, wanted)
        return ProfilesResult(*choose(model, self.record, subjects, chosen, names), subjects)

    def tidy(self) -> pd.DataFrame:
        """A row per parameter and profile. `parameter` says which kind; a mean's `term` is its column."""
        confidence, uncertainty = self.settings["confidence"], self._uncertainty
        errors = uncertainty.errors if uncertainty else None
        own = _tables.parameter_table(self.model, self.model.estimate.mixture, errors, confidence)
        parts = [self.covariate_effects().assign(parameter="log odds")] if self.model.covariates else []
        parts += [self.outcome_means().assign(parameter="outcome")] if self.model.outcomes else []
        return pd.concat([own, *(part.assign(at_bound=False) for part in parts)], ignore_index=True)[
            own.columns
        ]

    def glance(self, *, tests: bool = True) -> pd.DataFrame:
        """A row per structure and number of classes. ``tests=False`` skips VLMR, slow on large data."""
        return _tables.comparison_table(self._complete_model() if tests else self.model)

    def augment(self, data: Data | None = None) -> pd.DataFrame:
        """The input's columns, then `used`, the likeliest `profile`, its `probability`, and that of each."""
        if data is not None:
            return self._classify(tables.as_frame(data), keep_input=True)
        assignment = self._assigned("augment()")
        columns = _tables.posterior_columns(self.model, assignment.posterior)
        return subject_table(assignment.cohort.frame, assignment.cohort.used, columns)

    def predict(self, new: Data) -> pd.DataFrame:
        """Classify new people from their indicators: `row` (the position in `new`), then as `augment`."""
        return self._classify(tables.as_frame(new), keep_input=False)

    def class_sizes(self) -> pd.DataFrame:
        """Each profile's estimated share and count, and how many are assigned to it, how surely."""
        estimate = self.model.estimate
        return pd.DataFrame(
            {
                "profile": self.model.labels,
                "proportion": estimate.mixture.proportions,
                "estimated_count": estimate.table.sum(axis=1),
                "assigned_count": estimate.assigned,
                "average_posterior": np.diag(estimate.average_posteriors),
            }
        )

    def average_posteriors(self) -> pd.DataFrame:
        """The mean probability of each profile (columns) among those assigned to each (rows)."""
        return self._square(self.model.estimate.average_posteriors, "assigned", "profile")

    def error_matrix(self) -> pd.DataFrame:
        """The chance that a member of each true profile (rows) is assigned to each (columns)."""
        return self._square(self.model.estimate.errors, "true", "assigned")

    def starts(self) -> pd.DataFrame:
        """The final log-likelihood of each admissible run, best first, and whether it replicates the best.

        Above 10,000 rows the runs were made on a sample, and these are their distances from the best there.
        """
        gaps = self.model.fit.tally.gaps
        return pd.DataFrame(
            {"log_likelihood": self.model.estimate.log_likelihood + gaps, "best": np.abs(gaps) < SAME_OPTIMUM}
        )

    def logits(self, reference: int | str | None = None) -> pd.DataFrame:
        """Class logits against `reference`, and item thresholds, as Mplus prints them."""
        return _tables.logit_table(
            self.model, self._uncertainty, self._reference(reference), self.settings["confidence"]
        )

    def local_dependence(self) -> pd.DataFrame:
        """For each pair of indicators, the correlation of residuals within all profiles, and within each."""
        return self._assigned("local_dependence()").local_dependence()

    def covariate_effects(
        self,
        covariates: Sequence[str] | None = None,
        *,
        method: str | None = None,
        reference: int | str | None = None,
    ) -> pd.DataFrame:
        """Log odds and odds ratios of each profile against `reference`. Options default to the fit's."""
        fit = self._covariate_fit(covariates, method)
        return _tables.covariate_table(
            self.model, fit, self._reference(reference), self.settings["confidence"]
        )

    def covariate_tests(
        self, covariates: Sequence[str] | None = None, *, method: str | None = None
    ) -> pd.DataFrame:
        """A Wald test of each covariate, over all its levels and all profiles, whatever the reference."""
        return _tables.covariate_test_table(self._covariate_fit(covariates, method))

    def one_step_profiles(self, covariates: Sequence[str] | None = None) -> pd.DataFrame:
        """The profiles' parameters as the one-step model refits them, to see how far covariates move them."""
        mixture = self._covariate_fit(covariates, "one-step").mixture or self.model.estimate.mixture
        return _tables.parameter_table(self.model, mixture, None, 0.95)[
            ["term", "profile", "parameter", "estimate"]
        ]

    def outcome_means(
        self, outcomes: Sequence[str] | None = None, *, method: str | None = None
    ) -> pd.DataFrame:
        """Each outcome's mean or shares in each profile, corrected for classification errors."""
        confidence, fits = self.settings["confidence"], self._outcome_fits(outcomes, method)
        return pd.concat(
            [_tables.outcome_table(self.model, fit, confidence) for fit in fits], ignore_index=True
        )

    def outcome_tests(
        self, outcomes: Sequence[str] | None = None, *, method: str | None = None
    ) -> pd.DataFrame:
        """Wald tests of each outcome: among all profiles, then between `first` and `second`, unadjusted."""
        fits = self._outcome_fits(outcomes, method)
        return pd.concat([_tables.outcome_test_table(self.model, fit) for fit in fits], ignore_index=True)

    def outcome_regression(
        self, outcome: str, covariates: Sequence[str], *, slopes: str = "equal"
    ) -> pd.DataFrame:
        """BCH regression with an intercept for each profile: linear, or logistic for two categories.

        `slopes` are ``"equal"`` or ``"varying"`` across profiles.
        """
        assignment = self._assigned("outcome_regression()")
        return assignment.regression(outcome, covariates, slopes, self.settings["confidence"])

    def bch_weights(self) -> pd.DataFrame:
        """The BCH weight in each profile (columns) of someone assigned to each (rows). Some are negative."""
        return self._square(self.model.estimate.bch_weights(), "assigned", "profile")

    def compare_clustering(self, truth: str | None = None, *, standardise: bool = True) -> pd.DataFrame:
        """The profiles beside average linkage, Ward's method and k-means with as many clusters.

        Gives each method's agreement with the profiles and, given a column of true classes, its
        misclassification. Above 5,000 subjects all use one seeded sample, and `sampled` is true.
        """
        truth = truth or self.settings["truth"]
        return self._comparison("compare_clustering()", standardise).agreement(truth)

    def clusters(self, *, standardise: bool = True) -> pd.DataFrame:
        """Each compared `row`'s cluster under each method, named after the closest profile."""
        return self._comparison("clusters()", standardise).clusters()

    def _comparison(self, what: str, standardise: bool) -> Comparison:
        if standardise not in self._comparisons:
            self._comparisons[standardise] = Comparison(
                self._assigned(what), self.settings["seed"], standardise
            )
        return self._comparisons[standardise]

    @cached_property
    def _assignment(self) -> Assignment:
        return self.subjects_for("this").assignment(self.model)

    def _assigned(self, what: str) -> Assignment:
        self.subjects_for(what)
        return self._assignment

    def _inferred(self, fit: Fit) -> Fit:
        return self.subjects.infer(self.model, fit, self.settings) if self.subjects else fit

    @cached_property
    def _uncertainty(self) -> Uncertainty | None:
        inference = self._inferred(self.model.fit).inference
        if inference and inference.uncertainty:
            return inference.uncertainty
        if NOT_IDENTIFIED not in self.record.warnings:
            self.record = replace(self.record, warnings=(*self.record.warnings, NOT_IDENTIFIED))
            warn(NOT_IDENTIFIED)
        return None

    def _complete_model(self) -> ProfilesModel:
        fits = []
        with progress("Standard errors and tests", sum(fit.parameters for fit in self.model.fits)) as done:
            for fit in self.model.fits:
                fits.append(self._inferred(fit))
                done(fit.parameters)
        return replace(self.model, fits=tuple(fits))

    def _classify(self, frame: pd.DataFrame, keep_input: bool) -> pd.DataFrame:
        data, used = read_new(frame, self.model.measurement)
        shares = posterior(data, self.model.fit.structure, self.model.estimate.mixture)
        shown = frame if keep_input else pd.DataFrame({"row": np.arange(len(frame))})
        return subject_table(shown, used, _tables.posterior_columns(self.model, shares))

    def _square(self, values: Any, rows: str, columns: str) -> pd.DataFrame:
        return pd.DataFrame(
            values, pd.Index(self.model.labels, name=rows), pd.Index(self.model.labels, name=columns)
        )

    def _reference(self, reference: int | str | None) -> int:
        if reference is None:  # the fit's choice was made before the number of profiles was known
            return int(min(self.settings["reference"] or 1, self.model.fit.classes)) - 1
        return _tables.reference_position(self.model, reference)

    def _covariate_fit(self, covariates: Sequence[str] | None, method: str | None) -> CovariateFit:
        kept = self.model.covariates
        if kept and covariates is None and method in (None, kept.method):
            return kept
        terms = self._named("covariates", covariates)
        fit = self._assigned("a covariate analysis").covariates(
            terms, method or self.settings["covariate_method"]
        )
        for warning in auxiliary_warnings(replace(self.model, covariates=fit, outcomes=())):
            warn(warning)
        return fit

    def _outcome_fits(self, outcomes: Sequence[str] | None, method: str | None) -> Sequence[OutcomeFit]:
        if self.model.outcomes and outcomes is None and method in (None, self.settings["outcome_method"]):
            return self.model.outcomes
        names, assignment = self._named("outcomes", outcomes), self._assigned("an outcome analysis")
        fits = tuple(assignment.outcome(name, method or self.settings["outcome_method"]) for name in names)
        for warning in auxiliary_warnings(replace(self.model, covariates=None, outcomes=fits)):
            warn(warning)
        return fits

    def _named(self, role: str, given: Sequence[str] | None) -> list[str]:
        names = as_list(self.settings[role] if given is None else given)
        if not names:
            raise InputError(f"Name the {role}, here or in fit_profiles.")
        return names

    def _subtitle(self) -> Text:
        return Text("Indicators: {names}", names=list(self.model.measurement.names))

    def _summary(self) -> Sequence[Block]:
        return _report.summary(self)

    def _content(self) -> Content:
        return _report.content(self, self._assignment if self.subjects else None)
