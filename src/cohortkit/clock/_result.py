"""A clock as users meet it: its tables, its predictions and its report."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cohortkit.clock._application import apply_model, model_of_table
from cohortkit.clock._data import MatrixSource
from cohortkit.clock._data.sheet_columns import CONTROL
from cohortkit.clock._engine.age_scale import ADULT_AGE, YEARS_PER_UNIT
from cohortkit.clock._model import ClockModel, Evaluation, Subjects
from cohortkit.clock._published import coefficient_table, is_coefficient_table
from cohortkit.clock._reporting import plots
from cohortkit.clock._reporting.content import content, summary
from cohortkit.clock._reporting.labels import stage
from cohortkit.clock._reporting.verdicts import subject_frame
from cohortkit.clock._validation.acceleration import compare_groups
from cohortkit.errors import InputError, check_share
from cohortkit.report import Block, Content, Reported
from cohortkit.results import Record, read_saved
from cohortkit.tables import Data, RowCounts, identifiers
from cohortkit.text import Text

_MEASURES = ("mae", "mae_std_error", "median_error", "rmse", "r", "r_squared", "bias", "slope", "coverage")


class ClockResult(Reported[ClockModel, Subjects]):
    """A methylation clock, with how it did on the samples that it was trained on or last applied to.

    Every age that it gives for a training sample is out of fold.
    """

    analysis = "clock"
    model_type = ClockModel
    title = Text("Methylation clock")
    _remedy = "data=, apply() or a new fit"
    plots: ClassVar = {
        "ages": plots.ages,
        "errors": plots.errors,
        "acceleration": plots.acceleration,
        "tuning": plots.tuning,
        "familiarity": plots.familiarity,
        "risk": plots.risk,
    }

    def tidy(self) -> pd.DataFrame:
        """The intercept and a row per probe: years per unit of beta (in adults, on a log-linear scale).

        `importance` is years per training standard deviation. Penalised coefficients have no standard
        errors, and a model with a non-linear learner has importances only.
        """
        clock = self.model.clock
        ensemble, panel = clock.ensemble, clock.ensemble.panel
        importance = ensemble.importance * (panel.observed if panel.fills is None else 1)
        slopes = importance / panel.scales
        starts = [
            each.intercept * YEARS_PER_UNIT + ADULT_AGE if each.log_linear else each.intercept
            for each in ensemble.linear
        ]
        estimates = np.append(ensemble.weights[: len(starts)] @ starts - slopes @ panel.means, slopes)
        if clock.recalibration is not None:
            estimates = np.append(clock.recalibration.at(estimates[:1]), clock.recalibration.slope * slopes)
        return pd.DataFrame(
            {
                "term": np.append("intercept", panel.ids),
                "estimate": np.nan if ensemble.nonlinear or clock.second_level else estimates,
                **dict.fromkeys(("std_error", "conf_low", "conf_high", "p_value"), np.nan),
                "importance": np.append(np.nan, importance) if clock.thresholds else np.nan,
                "reference_beta": np.append(np.nan, panel.means if panel.fills is None else panel.fills),
            }
        )

    def glance(self) -> pd.DataFrame:
        """One row: the clock's error in years, how it was measured, and its interval's coverage."""
        model, overall = self.model, self.model.evaluation.overall
        interval = model.clock.interval
        row = {
            "model": model.name,
            "validation": model.evaluation.kind,
            "n": int(overall.get("n", overall.get("samples", 0))),
            "probes": len(model.clock.ensemble.panel.ids),
            "converged": all(each.converged for each in model.tunings.values())
            and all(risk.converged for risk in model.risks),
            **{name: overall.get(name, np.nan) for name in _MEASURES},
            "half_width": interval.typical(model.confidence) if interval else np.nan,
            "unfamiliar": int(overall["unfamiliar"]) if "unfamiliar" in overall else np.nan,
        }
        return pd.DataFrame(
            [row | {name: overall[name] for name in ["competition_score"] if name in overall}]
        )

    def augment(self, data: MatrixSource = None, samples: Data = None, **options: Any) -> pd.DataFrame:
        """The sample sheet with each sample's age, interval, acceleration, flag and disease probabilities.

        `age_gap` is the raw difference from true age; `acceleration` is free of its trend with age. With
        `data`, a matrix, this is `predict`.
        """
        if data is None:
            return subject_frame(self.subjects_for("augment()"))
        return self.predict(data, samples, **options)

    def predict(self, new: MatrixSource, samples: Data = None, **options: Any) -> pd.DataFrame:
        """The table of `augment` for new samples. See `apply` for the options."""
        return self.apply(new, samples, **options).augment()

    def apply(self, new: MatrixSource, samples: Data = None, **options: Any) -> "ClockResult":
        """The same clock, with its tables, plots and report now about the new samples.

        Parameters
        ----------
        new, samples
            A matrix, and optionally its sample sheet; acceleration and error need the ages.
        recalibrate : bool
            Correct the clock for this study from its controls of known age, and take the interval from them.
        force : bool
            Give an age even where under 80% of the clock's probes or weight is observed.
        confidence : float
            The level of the intervals; by default the fit's.
        reference : {"model", "cohort"}
            Whose controls define typical ageing: the training data's (the default), or these samples'.
        adjust : list of str
            Columns to regress out of acceleration beside age, among these samples' controls.
        prevalence : float
            Give disease probabilities for this share of cases, rather than the share in training.
        **options
            The column names, reading options, ``memory`` and ``jobs`` of `fit_clock`.
        """
        return ClockResult(*apply_model(self.model, new, samples, **options))

    def recalibrate(self, new: MatrixSource, samples: Data = None, **options: Any) -> "ClockResult":
        """The clock corrected for one study, from at least 10 of its samples of known age; 20 are advised."""
        return self.apply(new, samples, recalibrate=True, **options)

    def elastic_net(self) -> "ClockResult":
        """The stack's elastic net alone: a clock of a few hundred probes, with its own interval and flags."""
        model, members = self.model, self.model.evaluation.members
        if model.sparse is None or model.sparse_name is None:
            raise InputError("Only a freshly trained or loaded stack has an elastic net to take out.")
        name = model.sparse_name
        row = members[members["model"].isin([name, name.removesuffix("-log")])].iloc[-1]
        overall = {measure: float(row[measure]) for measure in ("n", *_MEASURES) if measure in row}
        evaluation = Evaluation(model.evaluation.kind, overall)
        alone = ClockModel(name, model.sparse, model.confidence, evaluation, {name: model.tunings[name]})
        alone = replace(alone, age_range=model.age_range, tissue=model.tissue)
        return ClockResult(alone, replace(self.record, settings=self.settings | {"model": "elastic-net"}))

    def compare_groups(self, column: str, confidence: float = 0.95) -> pd.DataFrame:
        """The acceleration of each level of a column over the controls or the first, given age and sex."""
        check_share("confidence", confidence)
        subjects = self.subjects_for("compare_groups()")
        people = subjects.people
        groups = np.array(identifiers(people.table, column), dtype=object)[people.rows]
        sex = (
            None
            if people.sex is None or len(set(zip(groups, people.sex, strict=True))) == len(set(groups))
            else people.sex
        )
        # Where the controls share one label, it is the reference however it is spelt.
        labels = set(groups[people.controls])
        reference = str(labels.pop()) if len(labels) == 1 else CONTROL
        return compare_groups(
            subjects.acceleration, groups, people.ages, sex, people.donors, confidence, reference
        )

    @property
    def evaluation(self) -> Evaluation:
        """Tables of error by subgroup, member and study, of acceleration by disease, and of risk."""
        return self.model.evaluation

    @property
    def replicates(self) -> pd.DataFrame:
        """Pairs of training samples that look like one person but do not share a donor."""
        if self.subjects is None or self.subjects.replicates is None:
            raise InputError("Only a new fit has replicates: they are looked for among its training samples.")
        return self.subjects.replicates

    def _subtitle(self) -> Text | str:
        model = self.model
        name = model.name if model.clock.thresholds is None else stage(model.name)
        return name if model.tissue is None else Text("{stages}", stages=[name, model.tissue])

    def _summary(self) -> Sequence[Block]:
        return summary(self)

    def _content(self) -> Content:
        return content(self)


def load_clock(model: str | PathLike[str] | Data, *, log_linear: bool | None = None) -> ClockResult:
    """Open a saved clock, ``"horvath2013"``, ``"hannum2013"``, or a table of coefficients.

    A table has the columns ``term`` and ``coefficient``, and perhaps ``reference_beta`` to fill gaps;
    `log_linear` says that its sum is on Horvath's scale of age. Its ages are marked unchecked, and have no
    interval until it is recalibrated.
    """
    if is_coefficient_table(model):
        return ClockResult(
            model_of_table(coefficient_table(model, log_linear=log_linear)), Record({}, RowCounts(0))
        )
    saved = read_saved(model)
    if saved.analysis != "clock":
        raise InputError(f"{saved.path} is a {saved.analysis} model, not a clock. Use cohortkit predict.")
    return ClockResult.restore(saved)
