"""The simulation study that sets latent profiles against hierarchical clustering."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import Floats, Scheduler, Seed, parallel_map, root_seed, stream, workers
from cohortkit.errors import check_count
from cohortkit.profiles import _clustering
from cohortkit.profiles._estimate import posterior
from cohortkit.profiles._fit import as_fit
from cohortkit.profiles._layout import Indicators
from cohortkit.profiles._model import criteria
from cohortkit.profiles._search import Recipe
from cohortkit.profiles._sequence import fit_mixtures
from cohortkit.profiles._structure import Structure
from cohortkit.report import Block, Canvas, Document, Figure, Section, Table, series_style
from cohortkit.text import Text

CLASS_ROWS, INDICATORS = 250, 3
DESIGNS = dict(enumerate(product((2.0, 3.0), ((1.0, 1.0, 1.0), (2.0, 2.0, 2.0), (1.0, 4.0, 2.0))), start=1))
UNEQUAL_DESIGNS = (3, 6)
STRUCTURES = {"equal": Structure("equal", "zero"), "varying": Structure("varying", "zero")}
CLASSICAL = dict(zip(("average_linkage", "ward", "kmeans"), _clustering.METHODS, strict=True))
METHODS = {
    "lpa_equal": Text("Equal variances"),
    "lpa_varying": Text("Varying variances"),
    "average_linkage": Text("Average linkage"),
    "ward": Text("Ward"),
    "kmeans": Text("k-means"),
    "true_parameters": Text("True parameters"),
}
CELL = {"classes": Text("Classes"), "design": Text("Design")}


def study(
    runs: int = 20, *, seed: Seed = 0, jobs: int | None = None, scheduler: Scheduler = None
) -> Document:
    """Compare latent profiles with classical clustering on simulated data, with a verdict on each claim.

    Parameters
    ----------
    runs
        Replicates of each of the 12 cells: six designs, with two and with three classes.
    seed, jobs, scheduler
        As for `fit_profiles`.

    Returns
    -------
    Document
        Its `tables` are ``verdicts``, ``misclassification``, ``misclassification_sd`` and ``selection``.
    """
    check_count("runs", runs, 2, 10_000)
    tasks = list(product((2, 3), DESIGNS, range(runs)))
    with workers(jobs, scheduler):
        results = pd.DataFrame(parallel_map(_replicate, tasks, root_seed(seed), label="Simulating"))
    cells = results.groupby(list(CELL))
    means, spreads = cells[list(METHODS)].mean(), cells[list(METHODS)].std()
    selectors = {
        f"{criterion}_{name}": Text("{criterion}, {structure}", criterion=label, structure=structure)
        for name, structure in (("equal", Text("equal variances")), ("varying", Text("varying variances")))
        for criterion, label in (("bic", "BIC"), ("aic", "AIC"), ("entropy", Text("Entropy")))
    } | {"bic_both": Text("BIC, both structures")}
    selection = 100 * cells[list(selectors)].mean()
    errors = dict.fromkeys(METHODS, ".1f")
    blocks: list[Block] = [
        Table(
            "misclassification",
            Text("Mean misclassification (%) at the true number of classes."),
            means.reset_index(),
            CELL | METHODS,
            errors,
            keys=2,
        ),
        Table(
            "misclassification_sd",
            Text("Standard deviation of misclassification between replicates."),
            spreads.reset_index(),
            CELL | METHODS,
            errors,
            keys=2,
        ),
        Table(
            "selection",
            Text(
                "How often (%) each criterion chose the true number of classes, from 1 to two more "
                "than the truth."
            ),
            selection.reset_index(),
            CELL | selectors,
            dict.fromkeys(selectors, ".0f"),
            keys=2,
        ),
        Figure("misclassification", Text("Mean misclassification by design."), partial(_draw, means)),
    ]
    design = Text(
        "Each simulated class has 250 rows on 3 independent normal indicators. Class means lie 2 "
        "apart in designs 1 to 3, and 3 apart in designs 4 to 6. Class variances are (1, 1, 1) in designs 1 "
        "and 4, (2, 2, 2) in 2 and 5, and (1, 4, 2) in 3 and 6. The source study's parameters are lost, so "
        "these are our own. Each cell has {runs:,} replicates.",
        runs=runs,
    )
    headers = {"claim": Text("Claim"), "holds": Text("Holds"), "evidence": Text("Evidence")}
    verdicts = Table(
        "verdicts", Text("The source study's claims."), _verdicts(means, selection, results), headers
    )
    sections = [
        Section(Text("Verdicts"), [verdicts]),
        Section(Text("Design"), [design]),
        Section(Text("Results"), blocks),
    ]
    return Document(Text("Latent profiles against classical clustering"), sections, Text("Simulated data"))


def _replicate(seed: int, task: tuple[int, int, int]) -> dict[str, Any]:
    classes, design, _ = task
    generator, (gap, variances) = stream(seed, *task), DESIGNS[design]
    truth, centres, spreads = (
        np.repeat(np.arange(classes), CLASS_ROWS),
        gap * np.arange(classes),
        np.array(variances[:classes]),
    )
    points = generator.normal(centres[truth, None], np.sqrt(spreads)[truth, None], (len(truth), INDICATORS))
    misfit = np.sum((points[:, :, None] - centres) ** 2 / spreads + np.log(spreads), axis=1)
    labels = {"true_parameters": misfit.argmin(axis=1)}
    found = _clustering.partitions(points, _clustering.linkage_trees(points), classes, generator)
    labels |= {name: found[method] for name, method in CLASSICAL.items()}
    data = Indicators.complete(((points - points.mean(axis=0)) / points.std(axis=0)).T, np.ones(len(truth)))
    row: dict[str, Any] = {"classes": classes, "design": design}
    bics: list[Floats] = []
    for name, structure in STRUCTURES.items():
        solutions = fit_mixtures(
            data, [structure], range(1, classes + 3), Recipe(), int(generator.integers(2**53))
        )
        fits = [as_fit(solution, data, 0.0) for solution in solutions]
        table = pd.DataFrame(
            [
                criteria(fit, data.rows) | {"entropy": -fit.estimate.entropy if fit.estimate else np.nan}
                for fit in fits
            ]
        )
        row |= {
            f"{criterion}_{name}": table[criterion].idxmin() == classes - 1
            for criterion in ("bic", "aic", "entropy")
        }
        row[f"inadmissible_{name}"] = np.mean(
            [fit.tally.collapsed + fit.tally.too_small > 0 for fit in fits[1:]]
        )
        bics.append(table["bic"].to_numpy())
        if estimate := solutions[classes - 1].estimate:
            labels[f"lpa_{name}"] = posterior(data, structure, estimate.mixture).argmax(axis=1)
    row["bic_both"] = np.nanargmin(np.fmin(*bics)) == classes - 1
    return row | {name: 100 * _clustering.misclassification(truth, each) for name, each in labels.items()}


def _verdicts(means: pd.DataFrame, selection: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    mixtures, by_design = means[["lpa_equal", "lpa_varying"]], means.swaplevel().sort_index()
    unequal = means.index.get_level_values("design").isin(UNEQUAL_DESIGNS)
    lead = means["lpa_equal"] - means["lpa_varying"]
    easier = [(4, 1), (5, 2), (6, 3), (1, 2), (4, 5)]
    helps = pd.concat([by_design.loc[easy] < by_design.loc[hard] for easy, hard in easier])[mixtures.columns]
    classical = means[list(CLASSICAL)].min(axis=1)
    counted = [
        (
            Text("Both models misclassify less than average linkage."),
            mixtures.lt(means["average_linkage"], axis=0),
        ),
        (Text("Wider gaps and smaller variances help both models."), helps),
        (Text("With equal variances, the two models tie (within 1 point)."), lead[~unequal].abs() < 1),
        (Text("With unequal variances, the model that lets them vary wins."), lead[unequal] > 0),
        (
            Text("Three classes give more errors than two, for both models."),
            mixtures.loc[3] > mixtures.loc[2],
        ),
        (
            Text("Three classes give more errors than two, for average linkage."),
            (means.loc[3] > means.loc[2])["average_linkage"],
        ),
        (Text("The models beat every classical method."), mixtures.lt(classical, axis=0)),
    ]
    rows = [
        (
            claim,
            bool(held.to_numpy().all()),
            Text(
                "True in {count} of {total} comparisons.", count=int(held.to_numpy().sum()), total=held.size
            ),
        )
        for claim, held in counted
    ]
    for claim, columns in (
        (
            Text("BIC finds the true number of classes under either model (in 90% of runs or more)."),
            ["bic_equal", "bic_varying"],
        ),
        (Text("BIC does so when it also chooses between the two models."), ["bic_both"]),
        (Text("AIC finds the true number of classes."), ["aic_equal", "aic_varying"]),
        (Text("Entropy finds the true number of classes."), ["entropy_equal", "entropy_varying"]),
    ):
        low, high = selection[columns].min(axis=None), selection[columns].max(axis=None)
        subjects = Text("In {low:.0f}% to {high:.0f}% of runs, by cell.", low=low, high=high)
        if low == high:
            subjects = Text("In {share:.0f}% of runs in every cell.", share=low)
        rows.append((claim, bool(low >= 90), subjects))
    share = results["inadmissible_varying"].mean()
    subjects = Text(
        "In {share:.0%} of searches, some starts collapsed or left a class of under 5 rows.", share=share
    )
    rows.append((Text("Varying variances are a safe choice."), bool(share < 0.01), subjects))
    return pd.DataFrame(rows, columns=["claim", "holds", "evidence"])


def _draw(means: pd.DataFrame, canvas: Canvas) -> None:
    panels = canvas.panels(2, height=3.4, sharey=True)
    for axes, classes in zip(panels, (2, 3), strict=True):
        for index, (method, label) in enumerate(METHODS.items()):
            style = series_style(index, markers=True) | {"linestyle": "none"}
            axes.plot(
                np.array(list(DESIGNS)) + 0.11 * (index - 2.5),
                means.loc[classes, method],
                label=str(label),
                **style,
            )
        axes.set_xticks(list(DESIGNS))
        canvas.label(axes, x=CELL["design"], title=Text("{classes} classes", classes=classes))
    canvas.label(panels[0], y=Text("Misclassified (%)"))
    canvas.legend()
