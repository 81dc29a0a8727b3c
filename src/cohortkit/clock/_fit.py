"""The entry point: check the options and the input, then run the fit."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from cohortkit.choices import ClockInterval, ClockRisk, ClockTrainOn, MatrixOrientation, MatrixScale
from cohortkit.clock._clocks.cohort import Plan
from cohortkit.clock._data import MatrixSource, join_samples, open_matrix, parse_memory
from cohortkit.clock._design import check_folds, make_cohort, outer_folds, shared_probes
from cohortkit.clock._memory import working_memory
from cohortkit.clock._model import People
from cohortkit.clock._reporting.cautions import review_fit
from cohortkit.clock._result import ClockResult
from cohortkit.clock._resume import Checkpoints
from cohortkit.clock._run import run
from cohortkit.clock._stages.recipe import Recipe
from cohortkit.clock._validation.acceleration import adjustment_matrix
from cohortkit.compute import Scheduler, Seed, root_seed, workers
from cohortkit.errors import InputError, as_list, check_choice, check_share
from cohortkit.results import Notes
from cohortkit.tables import Data, RowCounts, Rows
from cohortkit.text import Text


def fit_clock(
    matrix: MatrixSource,
    samples: Data = None,
    *,
    model: str = "stack",
    screen: str | None = None,
    top: int | None = None,
    validate: bool = True,
    folds: int | str = 5,
    inner_folds: int | str | None = None,
    train_on: ClockTrainOn = "controls",
    risk: ClockRisk = "auto",
    confidence: float = 0.9,
    interval: ClockInterval = "scaled",
    adjust: Sequence[str] = (),
    force: bool = False,
    shared_with: MatrixSource = None,
    tissue: str | None = None,
    sample_id: str | None = None,
    age: str | None = None,
    sex: str | None = None,
    donor: str | None = None,
    study: str | None = None,
    disease: str | None = None,
    control: str | None = None,
    scale: MatrixScale | None = None,
    orientation: MatrixOrientation | None = None,
    encoding: str | None = None,
    memory: str | int = "4GB",
    resume: str | PathLike[str] | None = None,
    seed: Seed = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    **stages: Any,
) -> ClockResult:
    """Train a methylation clock, and measure its error on samples that it never saw.

    Parameters
    ----------
    matrix
        Probes by samples, either way round: a text file, a store, a frame, an AnnData or an HDF5 data set.
    samples
        A sheet with ``sample_id`` and ``age``, and perhaps ``sex``, ``donor``, ``study`` and ``disease``.
        A GEO series matrix or an AnnData brings its own.
    model, screen, top, **stages
        The learner, a filter of probes, how many probes it keeps, and the other fields of `Recipe`.
    validate
        Whether to repeat the whole fit without each fold, and without each study. If not, the error comes
        from the folds that tuned the clock, and is optimistic.
    folds, inner_folds
        The outer folds, and those that tune each clock: a number, or a column of the sheet. There are 10
        inner folds by default, or 5 from 2,500 training samples.
    train_on
        Where cases are labelled, they are left out of the age model, since they would absorb the
        acceleration under test; ``"all"`` includes them.
    risk
        ``"auto"`` fits a model of each disease that has 10 cases, ``"probes"`` insists on at least one,
        ``"adjusted"`` adds age and sex without penalty, and ``"none"`` fits none.
    confidence, interval
        The level of the age intervals, and whether their width follows the error at each predicted age
        or is ``"constant"``.
    adjust
        Columns, such as sex, cell fractions or batch, to regress out of acceleration beside age.
    force
        Give an age even where under 80% of the clock's probes or weight is observed.
    shared_with
        Another matrix. The clock uses only probes that it has too, so that it can be applied there.
    tissue
        A label kept with the model.
    sample_id, age, sex, donor, study, disease, control
        The sheet's columns, if they have other names; and the disease column's value for controls.
    scale, orientation, encoding
        How to read the matrix, where it is unclear; see `import_matrix`.
    memory
        The bound on peak resident memory, beyond any matrix that you pass in memory.
    resume
        A folder that keeps each finished stage. A repeat of an interrupted call goes on from there.
    seed, jobs, scheduler
        The seed of the folds; the number of cores; and a Dask address or client.

    Examples
    --------
    >>> cohort = simulate(300)
    >>> clock = fit_clock(cohort.betas, cohort.samples)
    >>> clock.augment()[["sample_id", "predicted_age", "age_low", "age_high", "acceleration"]]
    """
    recipe = _recipe(model=model, screen=screen, top=top, **stages)
    for name, value, kind in (
        ("train_on", train_on, ClockTrainOn),
        ("risk", risk, ClockRisk),
        ("interval", interval, ClockInterval),
    ):
        check_choice(name, value, get_args(kind))
    check_share("confidence", confidence)
    check_folds(folds, inner_folds)
    budget, root = parse_memory(memory), root_seed(seed)
    adjust = as_list(adjust)
    folder = None if resume is None else Path(resume).expanduser()
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    reading: dict[str, Any] = {
        "scale": scale,
        "orientation": orientation,
        "encoding": encoding,
        "memory": budget,
    }
    columns: dict[str, Any] = {
        "sample_id": sample_id,
        "age": age,
        "sex": sex,
        "donor": donor,
        "study": study,
        "disease": disease,
    }
    settings = {
        **asdict(recipe),
        "validate": validate,
        "folds": folds,
        "inner_folds": inner_folds,
        "train_on": train_on,
        "risk": risk,
        "confidence": confidence,
        "interval": interval,
        "adjust": adjust,
        "force": force,
        "seed": root,
    }

    with workers(jobs, scheduler), open_matrix(matrix, store_dir=folder, **reading) as betas:
        notes = Notes(betas.notes)
        if shared_with is not None:
            with open_matrix(shared_with, probes=betas.probes, **reading) as other:
                betas = betas.select(probes=shared_probes(betas, other, recipe.max_missing))
            notes.add(
                Text(
                    "Only the {count:,} probes shared with the other matrix were used.", count=betas.shape[0]
                )
            )
        joined = join_samples(betas, samples, control=control, encoding=encoding, **columns)
        for note in joined.notes:
            notes.add(note)
        people = People.of(joined)
        adjustment = adjustment_matrix(people.sheet, adjust)
        cohort = make_cohort(joined, train_on, risk, inner_folds, notes)
        outer = outer_folds(joined, cohort, folds, root, notes) if validate else None
        inner = None if isinstance(inner_folds, str) else inner_folds
        plan = Plan(
            recipe,
            confidence,
            interval == "scaled",
            inner,
            working_memory(budget, cohort, recipe, inner),
            root,
        )
        if folder is not None:
            inputs = [getattr(cohort, each.name) for each in fields(cohort) if each.name != "matrix"]
            plan = replace(plan, checkpoints=Checkpoints(folder).of(cohort.matrix.fingerprint, plan, *inputs))
        fitted, subjects = run(cohort, people, plan, outer, adjustment, force=force)

    review_fit(fitted, subjects, notes)
    facts = {
        "grouped": joined.donor is not None,
        "cases_left_out": bool((subjects.used & ~cohort.trainable).any()),
    }
    record = notes.record(settings | facts, _rows(people, joined.sheet_rows))
    return ClockResult(replace(fitted, tissue=tissue), record, subjects)


def _recipe(**stages: Any) -> Recipe:
    known = [each.name for each in fields(Recipe)]
    if unknown := [name for name in stages if name not in known]:
        raise InputError(f"fit_clock has no option {unknown[0]!r}. Its stages are {', '.join(known)}.")
    return Recipe(**stages)


def _rows(people: People, sheet_rows: int) -> RowCounts:
    rows = Rows(len(people.table))
    rows.leave_out(np.arange(len(people.table)) >= sheet_rows, Text("not in the sample sheet"))
    rows.leave_out(~people.by_row(np.ones(len(people.rows), bool)), Text("not in the matrix"))
    rows.leave_out(people.by_row(np.isnan(people.ages)), Text("age is blank"))
    return rows.counts
