"""The simulation study: errors, coverage and claimed peaks on hazards that are known."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cohortkit.choices import HazardTruth, HazardVisits
from cohortkit.compute import Floats, Scheduler, Seed, parallel_map, root_seed, stream, workers
from cohortkit.errors import StatisticalWarning, check_count
from cohortkit.hazard._curves import Fit, person_band
from cohortkit.hazard._estimators import Options, estimate
from cohortkit.hazard._fit import fit_hazard
from cohortkit.hazard._network import fit_decayed_network
from cohortkit.hazard._simulate import END_OF_STUDY, FORMULA, simulate, true_hazard, true_survival
from cohortkit.hazard._wording import MODEL_NAMES
from cohortkit.report import Block, Bullets, Canvas, Document, Figure, Section, Table, series_style
from cohortkit.text import Text

TIMES = (np.arange(120) + 0.5) / 120 * END_OF_STUDY
FRESH_SUBJECTS = 400
COVARIATES = ["x1", "x2", "x3", "x4"]
RIVALS = ("spline", "imputed-network", "decayed-network", "weibull", "cox")
METHOD_NAMES = MODEL_NAMES | {"decayed-network": Text("Network with weight decay")}
DESIGN_NAMES = {
    "peaks": Text("Two peaks"),
    "weibull": Text("Weibull"),
    "bathtub": Text("Bathtub"),
    "crossing": Text("Crossing"),
    "narrow": Text("narrow visits"),
    "wide": Text("wide visits"),
    "current-status": Text("one visit"),
}


@dataclass(frozen=True)
class Cell:
    truth: HazardTruth
    n: int
    visits: HazardVisits
    with_rivals: bool = True

    @property
    def label(self) -> Text:
        return Text(
            "{truth}, n = {n:,}, {visits}",
            truth=DESIGN_NAMES[self.truth],
            n=self.n,
            visits=DESIGN_NAMES[self.visits],
        )


MAIN = Cell("peaks", 1000, "wide")
SINGLE_VISIT = Cell("peaks", 1000, "current-status", False)
CELLS = (
    Cell("peaks", 250, "narrow"),
    Cell("peaks", 250, "wide"),
    Cell("peaks", 1000, "narrow"),
    MAIN,
    Cell("peaks", 4000, "wide"),
    Cell("weibull", 250, "wide"),
    Cell("weibull", 1000, "wide"),
    Cell("bathtub", 1000, "wide", False),
    Cell("crossing", 1000, "wide", False),
    Cell("peaks", 250, "current-status", False),
    SINGLE_VISIT,
    Cell("weibull", 1000, "current-status", False),
    Cell("bathtub", 1000, "current-status", False),
    Cell("crossing", 1000, "current-status", False),
)


def study(
    runs: int = 20, *, seed: Seed = 0, jobs: int | None = None, scheduler: Scheduler = None
) -> Document:
    """Compare the default with the published pipeline and the classical models, on simulated data.

    Parameters
    ----------
    runs
        Data sets for each design. The design with 4,000 subjects gets two fifths as many.
    seed, jobs, scheduler
        The random seed; the number of cores (all by default); a Dask address.

    Returns
    -------
    Document
        Its ``tables`` are ``hazard_error``, ``survival_error`` and ``bands``.
    """
    check_count("runs", runs, 1, 10_000)
    tasks = [
        (index, run)
        for index, cell in enumerate(CELLS)
        for run in range(runs if cell.n <= 1000 else -(-2 * runs // 5))
    ]
    with workers(jobs, scheduler):
        records = parallel_map(_replicate, tasks, root_seed(seed), label="Simulating", processes=True)
    results = pd.DataFrame([record for replicate in records for record in replicate])
    means = results.groupby(["cell", "method"]).mean()
    design = Text(
        "All data are simulated, with {runs} runs of each design. Errors and coverage are means over "
        "{people} new subjects and {times} times. Hazard error is the summed absolute error over the "
        "summed hazard; survival error is the mean absolute error.",
        runs=runs,
        people=FRESH_SUBJECTS,
        times=len(TIMES),
    )
    errors: list[Block] = [
        _error_table(results, "hazard_error", Text("Hazard error.")),
        _error_table(results, "survival_error", Text("Survival error.")),
        Figure(
            "errors",
            Text("Hazard error of each method."),
            partial(_plot_errors, means["hazard_error"].unstack()),
        ),
    ]
    sections = [
        Section(Text("Findings"), [Bullets(_verdicts(means))]),
        Section(Text("Methods"), [design]),
        Section(Text("Accuracy"), errors),
        Section(Text("Bands and peaks"), [_band_table(means.xs("network", level="method"))]),
    ]
    return Document(Text("Hazard curves from interval-censored data: a simulation study"), sections)


def _replicate(seed: int, task: tuple[int, int]) -> list[dict[str, float | str]]:
    index, run = task
    cell, random = CELLS[index], stream(seed, index, run)
    data = simulate(cell.n, truth=cell.truth, visits=cell.visits, seed=random)
    fresh = simulate(FRESH_SUBJECTS, seed=random)
    x = fresh[COVARIATES].to_numpy(float)
    hazard, survival = true_hazard(fresh, TIMES, cell.truth), true_survival(fresh, TIMES, cell.truth)
    with warnings.catch_warnings(action="ignore", category=StatisticalWarning):
        result = fit_hazard(FORMULA, data, seed=random)
        cohort, options = result.cohort(), Options(seed=result.settings["seed"])
        fits: dict[str, Fit] = {"network": result.model.fit}
        for name in RIVALS if cell.with_rivals else ():
            if name == "decayed-network":
                fits[name] = fit_decayed_network(cohort.rows, cohort.x, options.seed)
            else:
                fits[name], _ = estimate(name, cohort.rows, cohort.x, COVARIATES, None, options)
    records: list[dict[str, float | str]] = []
    for name, fit in fits.items():
        record = {
            "hazard_error": np.abs(fit.curve("hazard", x, TIMES) - hazard).sum() / hazard.sum(),
            "survival_error": np.abs(np.exp(-fit.curve("cumulative", x, TIMES)) - survival).mean(),
        }
        if name in ("network", "imputed-network"):
            record |= _coverage(fit, x, hazard, survival)
        records.append({"cell": index, "method": name, **record})
    claimed = int(result.peaks()["claimed"].sum())
    records[0] |= {"any_peak": float(claimed > 0), "two_peaks": float(claimed > 1)}
    return records


def _coverage(fit: Fit, x: Floats, hazard: Floats, survival: Floats) -> dict[str, float]:
    _, low, high = person_band(fit, "hazard", x, TIMES, 0.95)
    _, least, most = person_band(fit, "survival", x, TIMES, 0.95)
    return {
        "hazard_coverage": float(np.mean((low <= hazard) & (hazard <= high))),
        "band_ratio": float(np.median(high / low)),
        "survival_coverage": float(np.mean((least <= survival) & (survival <= most))),
    }


def _error_table(results: pd.DataFrame, measure: str, caption: Text) -> Table:
    methods = ["network", *RIVALS]
    by_method = results.groupby(["cell", "method"])[measure]
    table = _labelled(by_method.mean().unstack()[methods].rename_axis(columns=None))
    headers = {"design": Text("Design"), **METHOD_NAMES}
    error = by_method.sem().xs("network", level="method").max()
    note = (
        None
        if np.isnan(error)
        else Text("The default's standard errors are at most {error:.3f}.", error=error)
    )
    return Table(measure, caption, table, headers, dict.fromkeys(methods, ".3f"), note=note)


def _band_table(means: pd.DataFrame) -> Table:
    headers = {
        "hazard_coverage": Text("Hazard coverage"),
        "band_ratio": Text("Upper over lower limit"),
        "survival_coverage": Text("Survival coverage"),
        "any_peak": Text("A peak claimed"),
        "two_peaks": Text("Two claimed"),
    }
    formats = dict.fromkeys(headers, ".1%") | {"band_ratio": ".1f", "any_peak": ".0%", "two_peaks": ".0%"}
    caption = Text("The default's 95% bands, and the share of runs in which it claims peaks.")
    return Table(
        "bands", caption, _labelled(means[list(headers)]), {"design": Text("Design"), **headers}, formats
    )


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    labelled = table.reset_index(drop=True)
    labelled.insert(0, "design", [CELLS[index].label for index in table.index])
    return labelled


def _verdicts(means: pd.DataFrame) -> list[Text]:
    errors = means["hazard_error"].unstack().dropna()
    own = means.xs("network", level="method")
    main, single = CELLS.index(MAIN), CELLS.index(SINGLE_VISIT)
    weibull = [index for index, cell in enumerate(CELLS) if cell.truth == "weibull"]
    return [
        Text(
            "The default has a smaller hazard error than the imputed network in {wins} of {designs} "
            "designs, and the smallest of all in {best}.",
            wins=int((errors["network"] < errors["imputed-network"]).sum()),
            designs=len(errors),
            best=int((errors.idxmin(axis=1) == "network").sum()),
        ),
        Text(
            "{design}: the default's hazard bands cover {own:.0%}, and the imputed network's {rival:.0%}.",
            design=MAIN.label,
            own=own.loc[main, "hazard_coverage"],
            rival=means.loc[(main, "imputed-network"), "hazard_coverage"],
        ),
        Text(
            "{design}: hazard bands cover {coverage:.0%}, with an upper limit typically {ratio:.0f} times "
            "the lower.",
            design=SINGLE_VISIT.label,
            coverage=own.loc[single, "hazard_coverage"],
            ratio=own.loc[single, "band_ratio"],
        ),
        Text(
            "On Weibull data a peak is claimed in {share:.0%} of runs.",
            share=own.loc[weibull, "any_peak"].mean(),
        ),
    ]


def _plot_errors(errors: pd.DataFrame, canvas: Canvas) -> None:
    errors, axes = errors.dropna(), canvas.axes(width=7.0, height=3.6)
    places = -np.arange(len(errors))
    for index, method in enumerate(["network", *RIVALS]):
        style = series_style(index, markers=True) | {"linestyle": ""}
        axes.plot(errors[method], places + 0.2 - 0.08 * index, label=str(METHOD_NAMES[method]), **style)
    axes.set_yticks(places, [str(CELLS[index].label) for index in errors.index])
    axes.set_xlim(left=0)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    canvas.label(axes, x=Text("Hazard error (share of the true hazard)"))
