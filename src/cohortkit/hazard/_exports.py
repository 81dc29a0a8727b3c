"""What the command line writes beside the standard tables and report."""

from collections.abc import Sequence

import pandas as pd

from cohortkit.hazard._curves import CurveKind
from cohortkit.hazard._estimators import SMOOTH_MODELS
from cohortkit.hazard._groups import Choice
from cohortkit.hazard._result import HazardResult
from cohortkit.hazard._times import round_times
from cohortkit.report import Document, Section
from cohortkit.text import Text

KINDS: tuple[CurveKind, ...] = ("survival", "hazard", "cumulative-hazard")


def group_report(result: HazardResult, by: Choice, standardise: Choice) -> Document:
    """The figures of the chosen populations."""
    level = 100 * result.settings["confidence"]
    captions = {
        "survival": Text(
            "Survival in each group. Bands are pointwise, at the {level:g}% level.", level=level
        ),
        "hazard": Text(
            "The hazard in each group. Bands are pointwise, at the {level:g}% level.", level=level
        ),
    }
    figures = [result.figure(kind, text, by=by, standardise=standardise) for kind, text in captions.items()]
    title = Text("Observed subgroups") if standardise is None else Text("Standardised populations")
    return Document(title, [Section(Text("Figures"), figures)], result.settings["formula"])


def curve_tables(
    result: HazardResult, by: Choice, standardise: Choice, times: Sequence[float] | None, extrapolate: bool
) -> dict[str, pd.DataFrame]:
    """Curves, quantiles and peaks of the chosen populations, and ratios within follow-up."""
    model, name = result.model, result.settings["model"]
    curves = {
        kind: result.curves(times, kind, by=by, standardise=standardise, extrapolate=extrapolate)
        for kind in KINDS
    }
    tables = {
        "curves": pd.concat(curves, names=["kind"]).reset_index("kind").reset_index(drop=True),
        "quantiles": result.quantiles(by=by, standardise=standardise, extrapolate=extrapolate),
    }
    if name in SMOOTH_MODELS:
        tables["peaks"] = result.peaks(by=by, standardise=standardise)
    comparable = not isinstance(standardise, dict) or all(len(values) > 1 for values in standardise.values())
    within = [time for time in times if time <= model.last_time] if times else list(round_times(model)[1:])
    if model.design.terms and comparable and within:
        tables["risk_ratios"] = result.risk_ratios(standardise, within)
        tables["hazard_ratios"] = result.hazard_ratios(standardise, within)
    if name == "turnbull":
        tables["masses"] = result.masses()
    return tables
