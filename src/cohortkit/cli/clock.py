"""``cohortkit clock fit`` and ``cohortkit clock predict``."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from cohortkit.choices import ClockInterval, ClockReference, ClockRisk, ClockTrainOn
from cohortkit.cli.clock_options import MatrixOptions, SheetColumns, count_or_column, sample_sheet
from cohortkit.cli.options import Computing, Flag, Output, Several
from cohortkit.cli.reading import Reading
from cohortkit.clock import ClockResult, Recipe, fit_clock, load_clock, write_submission
from cohortkit.errors import InputError

_Input = Annotated[Path, Parameter(allow_leading_hyphen=True)]
_WORTH_RESUMING = 200 * 10**6


def fit(
    matrix: _Input,
    samples: Path | None = None,
    /,
    *,
    validate: bool = True,
    folds: str = "5",
    inner_folds: str | None = None,
    train_on: ClockTrainOn = "controls",
    risk: ClockRisk = "auto",
    confidence: float = 0.9,
    interval: ClockInterval = "scaled",
    adjust: Annotated[list[str] | None, Several] = None,
    force: Flag = False,
    shared_with: Path | None = None,
    tissue: str | None = None,
    memory: str = "4GB",
    resume: str | None = None,
    recipe: Annotated[
        Recipe, Parameter(name="*", group="Stages", consume_multiple=True, negative=())
    ] = Recipe(),
    columns: SheetColumns = SheetColumns(),
    layout: MatrixOptions = MatrixOptions(),
    reading: Reading = Reading(),
    computing: Computing = Computing(),
    output: Output,
) -> tuple[Any, ...]:
    """Train a clock, and measure its error on samples that it never saw.

    Example: cohortkit clock fit betas.csv.gz samples.csv --out clock

    Parameters
    ----------
    matrix
        Methylation values, as text or a store; - reads standard input.
    samples
        A sheet with sample_id and age, and perhaps sex, donor, study and disease. GEO files need none.
    validate
        Repeat the whole fit without each fold, and without each study.
    folds
        The number of outer folds, or a column that gives them.
    inner_folds
        The same for the folds that tune each clock: 10 unless given, or 5 from 2,500 samples.
    train_on
        Whether labelled cases also train the age model.
    risk
        auto models each disease with 10 cases, probes insists on one, and adjusted adds age and sex.
    confidence
        The level of the age intervals.
    interval
        Whether their width varies with predicted age.
    adjust
        Columns, such as cell fractions or batch, to regress out of acceleration.
    force
        Give an age even where under 80% of the clock's probes or weight is observed.
    shared_with
        Another matrix; use only the probes that it has too.
    tissue
        A label kept with the model.
    memory
        The bound on peak memory.
    resume
        A folder that keeps finished stages. Over 200 MB, one is kept beside --out until the run ends.
    """
    automatic = resume is None and matrix.is_file() and matrix.stat().st_size > _WORTH_RESUMING
    stages = output.out.resolve().with_name(f"{output.out.resolve().name}.resume")
    try:
        result = fit_clock(
            matrix,
            sample_sheet(samples, reading),
            validate=validate,
            folds=count_or_column(folds),
            inner_folds=None if inner_folds is None else count_or_column(inner_folds),
            train_on=train_on,
            risk=risk,
            confidence=confidence,
            interval=interval,
            adjust=adjust or (),
            force=force,
            shared_with=shared_with,
            tissue=tissue,
            memory=memory,
            resume=stages if automatic else resume,
            **vars(recipe),
            **columns.keywords(),
            **layout.keywords(),
            encoding=reading.encoding,
            **computing.keywords(),
        )
    except InputError:
        if automatic:
            with suppress(OSError):
                stages.rmdir()
        raise
    products: list[Any] = [
        result,
        _tables(result) | ({"replicates": result.replicates} if len(result.replicates) else {}),
    ]
    if result.model.sparse is not None:
        products.append(lambda folder: result.elastic_net().save(folder / "elastic_net.npz"))
    if automatic:
        products.append(lambda _: _forget(stages))
    return tuple(products)


def _forget(stages: Path) -> None:
    for path in (*stages.glob("stage-*.npz"), *stages.glob("?" * 24 + ".store")):
        path.unlink(missing_ok=True)
    for draft in stages.glob(".*.unfinished"):  # left by a run that was killed
        (shutil.rmtree if draft.is_dir() else Path.unlink)(draft)
    with suppress(OSError):
        stages.rmdir()


def _tables(result: ClockResult) -> dict[str, Any]:
    names = ("members", "subgroups", "studies", "groups", "risks", "calibration")
    return {name: frame for name in names if len(frame := getattr(result.evaluation, name))}


def predict(
    model: Path,
    matrix: _Input,
    samples: Path | None = None,
    *,
    recalibrate: Flag = False,
    force: Flag = False,
    confidence: float | None = None,
    reference: ClockReference | None = None,
    adjust: Annotated[list[str] | None, Several] = None,
    prevalence: float | None = None,
    log_linear: bool | None = None,
    submission: Flag = False,
    memory: str = "4GB",
    jobs: int | None = None,
    columns: SheetColumns = SheetColumns(),
    layout: MatrixOptions = MatrixOptions(),
    reading: Reading = Reading(),
    output: Output,
) -> tuple[Any, ...]:
    """Apply a clock to new samples.

    Example: cohortkit clock predict horvath2013 betas.csv.gz --samples samples.csv --out ages

    Parameters
    ----------
    model
        A saved model.npz, a table of coefficients, horvath2013 or hannum2013.
    matrix
        Methylation values, as text or a store; - reads standard input.
    samples
        A sheet of the samples. Acceleration and error need their ages.
    recalibrate
        Correct the clock for this study from its controls of known age: at least 10, and better 20.
    force
        Give an age even where under 80% of the clock's probes or weight is observed.
    confidence
        The level of the age intervals; the model's own unless given.
    reference
        Whose controls define typical ageing: the model's, unless it has none, or this cohort's.
    adjust
        Columns to regress out of acceleration, among this cohort's controls.
    prevalence
        Give disease probabilities for this share of cases.
    log_linear
        Whether a table's sum is on Horvath's scale of age. Unless given, only his own tables are.
    submission
        Also write the competition's submit.txt, in the sheet's order.
    memory
        The bound on peak memory.
    jobs
        How many cores to use; all of them unless given.
    """
    result = load_clock(model, log_linear=log_linear).apply(
        matrix,
        sample_sheet(samples, reading),
        recalibrate=recalibrate,
        force=force,
        confidence=confidence,
        reference=reference,
        adjust=adjust or (),
        prevalence=prevalence,
        memory=memory,
        jobs=jobs,
        **columns.keywords(),
        **layout.keywords(),
        encoding=reading.encoding,
    )
    extra: list[Callable[[Path], None]] = [partial(_write_submission, result)] if submission else []
    return result, _tables(result), *extra


def _write_submission(result: ClockResult, folder: Path) -> None:
    table = result.augment()
    write_submission(folder / "submit.txt", table["sample_id"], table["predicted_age"])
