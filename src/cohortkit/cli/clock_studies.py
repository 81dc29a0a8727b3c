"""``cohortkit clock compare`` and ``cohortkit study clock``."""

from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter

from cohortkit import clock
from cohortkit.choices import ClockPart, ClockTrainOn
from cohortkit.cli.clock_options import MatrixOptions, SheetColumns, count_or_column, sample_sheet
from cohortkit.cli.options import Computing, Output, Several
from cohortkit.cli.reading import Reading


def compare(
    matrix: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    samples: Path | None = None,
    /,
    *,
    models: Annotated[list[str] | None, Several] = None,
    parts: Annotated[list[ClockPart] | None, Several] = None,
    top: int | None = None,
    hide: float = 0.1,
    folds: str = "5",
    inner_folds: str | None = None,
    train_on: ClockTrainOn = "controls",
    confidence: float = 0.95,
    memory: str = "4GB",
    columns: SheetColumns = SheetColumns(),
    layout: MatrixOptions = MatrixOptions(),
    reading: Reading = Reading(),
    computing: Computing = Computing(),
    output: Output,
) -> Any:
    """Compare fills, screens and learners by nested error on the same folds.

    Example: cohortkit clock compare betas.csv.gz samples.csv --models stack catboost --out comparison

    Parameters
    ----------
    matrix
        Methylation values, as text or a store; - reads standard input.
    samples
        A sheet with sample_id and age. A GEO series matrix needs none.
    models
        Learners to compare with the first: any model of clock fit, or pca, polynomial or rbf. By default, all
        that are installed.
    parts
        What to compare; by default everything.
    top
        How many probes each screen keeps: 1,000, or a quarter of a smaller matrix, unless given.
    hide
        The share of known cells hidden to compare the fills.
    folds
        The number of outer folds, or a column that gives them.
    inner_folds
        The same for the folds that tune each pipeline.
    train_on
        Whether labelled cases are trained on and scored too.
    confidence
        The level of the intervals for paired differences.
    memory
        The bound on peak memory.
    """
    return clock.compare(
        matrix,
        sample_sheet(samples, reading),
        models=models,
        parts=parts or get_args(ClockPart),
        top=top,
        hide=hide,
        folds=count_or_column(folds),
        inner_folds=None if inner_folds is None else count_or_column(inner_folds),
        train_on=train_on,
        confidence=confidence,
        memory=memory,
        encoding=reading.encoding,
        **columns.keywords(),
        **layout.keywords(),
        **computing.keywords(),
    )


def study(
    *, runs: int = 20, n: int = 150, probes: int = 3000, computing: Computing = Computing(), output: Output
) -> Any:
    """Measure what each mistake of the classic clock recipe costs, on simulated cohorts.

    Example: cohortkit study clock --runs 5 --out traps

    Parameters
    ----------
    runs
        The number of simulated cohorts.
    n
        The samples in each.
    probes
        The probes in each.
    """
    return clock.study(runs, n=n, probes=probes, **computing.keywords())
