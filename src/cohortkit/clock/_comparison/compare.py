"""The entry point of a comparison: choose the pipelines, run them on one set of folds, and report."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, get_args

import numpy as np

from cohortkit.choices import ClockPart, ClockTrainOn, MatrixOrientation, MatrixScale
from cohortkit.clock._clocks.cohort import Cohort, Plan
from cohortkit.clock._comparison import sections
from cohortkit.clock._comparison.pipelines import Pipeline, held_out_ages, training_samples
from cohortkit.clock._data import MatrixSource, join_samples, open_matrix, parse_memory
from cohortkit.clock._data.samples import SHEET_OPTIONS
from cohortkit.clock._design import check_folds, make_cohort, outer_folds
from cohortkit.clock._memory import working_memory
from cohortkit.clock._stages.components import Kernel
from cohortkit.clock._stages.fills import Masked, Prefilled, medians
from cohortkit.clock._stages.recipe import Model, Recipe
from cohortkit.clock._stages.screens import FastScreen, scores
from cohortkit.compute import Floats, Ints, Scheduler, Seed, root_seed, workers
from cohortkit.errors import InputError, as_list, check_choice, check_share
from cohortkit.report import Bullets, Document, Section
from cohortkit.results import Notes
from cohortkit.tables import Data, RowCounts
from cohortkit.text import Text

_PARTS: tuple[ClockPart, ...] = get_args(ClockPart)
_DONOR_SHARES = (0.25, 0.5, 0.75, 1.0)
_FILL_PROBE_COUNTS = (100, 1000, 10_000)
_PROBES_FOR_CELL_ERROR = 2000


def compare(
    matrix: MatrixSource,
    samples: Data = None,
    *,
    models: Sequence[str | Recipe] | None = None,
    parts: ClockPart | Sequence[ClockPart] = _PARTS,
    top: int | None = None,
    hide: float = 0.1,
    folds: int | str = 5,
    inner_folds: int | str | None = None,
    train_on: ClockTrainOn = "controls",
    confidence: float = 0.95,
    scale: MatrixScale | None = None,
    orientation: MatrixOrientation | None = None,
    encoding: str | None = None,
    memory: str | int = "4GB",
    seed: Seed = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    **columns: Any,
) -> Document:
    """Compare fills, screens and learners by nested error on the same folds.

    Parameters
    ----------
    matrix, samples
        As for `fit_clock`.
    models
        The learners, by name or as a `Recipe`; the first is the one that the others are compared with.
        ``"polynomial"`` and ``"rbf"`` are ridge on kernel principal components. By default, every kind
        that is installed.
    parts
        Which of ``"learners"``, ``"screens"``, ``"fills"``, ``"scores"`` and ``"learning-curve"`` to run.
    top
        How many probes each screen keeps: by default 1,000, or a quarter of a smaller matrix.
    hide
        The share of known cells hidden to compare the fills.
    confidence
        The level of the intervals for paired differences.
    folds, inner_folds, train_on, scale, orientation, encoding, memory, seed, jobs, scheduler, **columns
        As for `fit_clock`; `columns` name the sheet's columns.

    Returns
    -------
    Document
        It prints its findings, holds the values in `tables`, and writes a page with `report`.
    """
    parts = as_list(parts)
    if not parts:
        raise InputError("parts must name at least one part.")
    for name in parts:
        check_choice("Each of parts", name, _PARTS)
    check_choice("train_on", train_on, get_args(ClockTrainOn))
    check_share("hide", hide)
    check_share("confidence", confidence)
    check_folds(folds, inner_folds)
    if unknown := [name for name in columns if name not in SHEET_OPTIONS]:
        raise InputError(f"compare has no option {unknown[0]!r}.")
    budget, root, notes = parse_memory(memory), root_seed(seed), Notes()
    learners = _usual_learners(notes) if models is None else _named_learners(models)
    reading: dict[str, Any] = {
        "scale": scale,
        "orientation": orientation,
        "encoding": encoding,
        "memory": budget,
    }

    with workers(jobs, scheduler), open_matrix(matrix, **reading) as betas:
        joined = join_samples(betas, samples, encoding=encoding, **columns)
        cohort = make_cohort(joined, train_on, "none", inner_folds, notes)
        outer = outer_folds(joined, cohort, folds, root, notes)
        inner = None if isinstance(inner_folds, str) else inner_folds
        plan = Plan(inner_folds=inner, memory=working_memory(budget, cohort, Recipe()), seed=root)
        groups = {
            "learners": learners,
            "screens": _screens(top or max(1, min(1000, betas.shape[0] // 4))),
            "fills": _fills(betas.shape[0], hide),
            "learning-curve": _learning_curve(),
        }
        ages = held_out_ages(cohort, plan, outer, [each for part in parts for each in groups.get(part, ())])
        scored = sections.Scored(ages, cohort.ages, cohort.donors, cohort.trainable, confidence)
        body = [
            _section(part, groups.get(part, []), scored, cohort, plan, outer) for part in dict.fromkeys(parts)
        ]

    remarks = [*betas.notes, *joined.notes, *notes.record({}, RowCounts(0)).notes]
    design = sections.design(len(joined.table), cohort, int(outer.max()) + 1)
    findings = Section(Text("Findings"), [finding for finding, _ in body if finding])
    return Document(
        Text("Comparison of clock stages"),
        [
            findings,
            Section(Text("Design"), [design, *([Bullets(remarks)] if remarks else [])]),
            *(s for _, s in body),
        ],
    )


def _section(
    part: ClockPart,
    pipelines: list[Pipeline],
    scored: sections.Scored,
    cohort: Cohort,
    plan: Plan,
    folds: Ints,
) -> tuple[Text | None, Section]:
    if part == "learners":
        return sections.learners(pipelines, scored, _median_ages(cohort, folds))
    if part == "screens":
        return sections.screens(pipelines, scored)
    if part == "fills":
        return sections.fills(
            pipelines, scored, _cell_errors(cohort, folds, pipelines[0].hidden_share, plan.seed)
        )
    if part == "scores":
        training = plan.training(cohort, cohort.trainable, 0)
        whole = replace(training, folds=np.full(len(training.ages), -1))
        return None, sections.scores(
            {each: scores(whole, each)[0, whole.usable] for each in get_args(FastScreen)}
        )
    sizes = {
        share: np.mean(
            [training_samples(cohort, folds, k, share, plan.seed).sum() for k in range(folds.max() + 1)]
        )
        for share in _DONOR_SHARES
    }
    return sections.learning_curve(pipelines, scored, {share: round(size) for share, size in sizes.items()})


def _named_learners(models: Sequence[str | Recipe]) -> list[Pipeline]:
    pipelines = []
    for model in as_list(models):
        if isinstance(model, Recipe):
            pipelines.append(Pipeline(model))
            continue
        check_choice("Each of models", model, (*get_args(Model), "pca", *get_args(Kernel)[1:]))
        name: Any = model
        if name in get_args(Kernel):
            pipelines.append(Pipeline(Recipe("ridge"), kernel=name))
        else:
            pipelines.append(Pipeline(Recipe("elastic-net", pca=True) if name == "pca" else Recipe(name)))
    if not pipelines:
        raise InputError("models must name at least one learner.")
    return list(dict.fromkeys(pipelines))


def _usual_learners(notes: Notes) -> list[Pipeline]:
    models: list[str | Recipe] = ["stack", "elastic-net", "ridge", "average", Recipe(second_level="ridge")]
    models += [Recipe("elastic-net", bagging=True), "pca", "polynomial", "rbf"]
    if find_spec("catboost"):
        models += ["catboost", Recipe("catboost", select="elastic-net")]
    else:
        notes.add(Text("Boosted trees were left out: the extra boost is not installed."))
    if find_spec("optax"):
        models += ["mlp", "mlp-ridge", "autoencoder"]
    else:
        notes.add(Text("Networks were left out: the extra neural is not installed."))
    return _named_learners(models)


def _screens(top: int) -> list[Pipeline]:
    return [
        Pipeline(Recipe("elastic-net")),
        *(Pipeline(Recipe("elastic-net", s, top)) for s in get_args(FastScreen)),
    ]


def _fills(probes: int, hide: float) -> list[Pipeline]:
    pipelines = []
    for count in sorted({min(count, probes) for count in _FILL_PROBE_COUNTS}):
        # The hidden cells must not push probes over the usual limit on gaps.
        mean = Pipeline(
            Recipe("elastic-net", "pearson", count, max_missing=0.2 + 0.8 * hide), hidden_share=hide
        )
        median = replace(mean, recipe=replace(mean.recipe, fill="median"))
        pipelines += [mean, median, replace(mean, baseline="zero"), replace(mean, baseline="interpolate")]
    return pipelines


def _learning_curve() -> list[Pipeline]:
    recipes = Recipe(), Recipe("elastic-net"), Recipe("ridge")
    return [Pipeline(recipe, donor_share=share) for recipe in recipes for share in _DONOR_SHARES]


def _median_ages(cohort: Cohort, folds: Ints) -> Floats:
    medians = [
        np.median(cohort.ages[training_samples(cohort, folds, fold)]) for fold in range(folds.max() + 1)
    ]
    return np.asarray(np.array(medians)[folds])


def _cell_errors(cohort: Cohort, folds: Ints, hide: float, seed: int) -> dict[str, float]:
    """Each fill's RMSE on the hidden cells of held-out samples, over an even spread of probes."""
    rows = np.arange(0, cohort.matrix.shape[0], cohort.matrix.shape[0] // _PROBES_FOR_CELL_ERROR + 1)
    masked = Masked(cohort.matrix, hide, seed)
    truth, seen = cohort.matrix.take(rows), masked.take(rows)
    filled = {"mean": np.empty_like(seen), "median": np.empty_like(seen)}
    for fold in range(folds.max() + 1):
        known = seen[:, training_samples(cohort, folds, fold)]
        with np.errstate(invalid="ignore"):
            filled["mean"][:, folds == fold] = (np.nansum(known, axis=1) / np.isfinite(known).sum(axis=1))[
                :, None
            ]
        filled["median"][:, folds == fold] = medians(known)[:, None]
    filled |= {name: Prefilled(masked, name).take(rows) for name in ("zero", "interpolate")}
    hidden = np.isnan(seen) & np.isfinite(truth) & np.isfinite(filled["mean"])
    return {name: float(np.sqrt(np.mean((values - truth)[hidden] ** 2))) for name, values in filled.items()}
