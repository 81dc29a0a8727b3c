"""``cohortkit clock import`` and ``cohortkit simulate clock``."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cohortkit import clock
from cohortkit.choices import MatrixLayout
from cohortkit.cli.clock_options import MatrixOptions
from cohortkit.cli.options import Flag, Output, Several
from cohortkit.errors import InputError


def import_(
    matrix: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    out: Path,
    overwrite: Flag = False,
    memory: str = "4GB",
    jobs: int | None = None,
    encoding: str | None = None,
    layout: MatrixOptions = MatrixOptions(),
) -> str:
    """Check a matrix once and write it as a store, which then serves wherever a matrix does.

    Example: cohortkit clock import betas.csv.gz --out betas.store

    Parameters
    ----------
    matrix
        Methylation values as text, packed or not; - reads standard input.
    out
        The store to create: one file, of two bytes per cell.
    overwrite
        Replace an earlier store.
    memory
        The bound on peak memory. Importing needs about 0.5GB, whatever the size of the matrix.
    jobs
        How many cores to use; all of them unless given.
    encoding
        The text's encoding, if it is not UTF-8, UTF-16, GBK or Windows-1252.
    """
    store = clock.import_matrix(
        matrix, out, overwrite=overwrite, memory=memory, jobs=jobs, encoding=encoding, **layout.keywords()
    )
    probes, samples = store.shape
    notes = (str(note) if str(note).isprintable() else ascii(str(note)) for note in store.notes)
    return "\n".join([*notes, f"Wrote {out}: {probes:,} probes, {samples:,} samples"])


def simulate(
    *,
    n: int = 400,
    probes: int = 2000,
    test: int = 0,
    layout: MatrixLayout = "plain",
    studies: int = 12,
    strong: float = 0.001,
    cases: float = 0.0,
    diseases: int = 1,
    confounded: Flag = False,
    missing: float = 0.0,
    absent: float = 0.0,
    replicates: float = 0.0,
    epicv2: Flag = False,
    sort_by_disease: Flag = False,
    signal: bool = True,
    pipes: Annotated[list[str] | None, Several] = None,
    seed: int = 0,
    output: Output,
) -> Callable[[Path], None]:
    """Write a simulated methylation matrix, its sample sheet and the truth.

    Example: cohortkit simulate clock --n 500 --cases 0.3 --test 100 --out cohort

    Parameters
    ----------
    n
        The number of samples.
    probes
        The number of probes.
    test
        The number of further samples, written as a test set.
    layout
        The form of the files.
    studies
        The number of studies, each with its own ages and batch effect.
    strong
        The share of probes that change strongly with age.
    cases
        The share of cases, who are three years older biologically.
    diseases
        The number of diseases among the cases.
    confounded
        Take each disease from one study alone.
    missing
        The share of cells missing at random.
    absent
        The share of probes that each study lacks.
    replicates
        The share of samples that repeat a donor.
    epicv2
        Give probe ids EPICv2's suffixes and replicates.
    sort_by_disease
        Sort the samples by disease.
    signal
        Whether the probes have anything to do with age or disease.
    pipes
        Named pipes that take the matrix, and then the test matrix, instead of the folder.
    seed
        The same seed gives the same data.
    """
    cohort = clock.simulate(
        n,
        probes,
        studies=studies,
        strong=strong,
        cases=cases,
        diseases=diseases,
        confounded=confounded,
        missing=missing,
        absent=absent,
        replicates=replicates,
        epicv2=epicv2,
        sort_by_disease=sort_by_disease,
        signal=signal,
        seed=seed,
    )
    parts = [cohort, cohort.new_samples(test)] if test else [cohort]
    targets = [Path(pipe) for pipe in pipes or ()]
    if len(targets) > len(parts) or not all(target.is_fifo() for target in targets):
        raise InputError(
            "--pipes takes a named pipe for the matrix, and perhaps one for the test matrix; see mkfifo."
        )

    def write(folder: Path) -> None:
        for at, part in enumerate(parts):
            part.write(folder, layout, matrix=at >= len(targets))
        for part, target in zip(parts, targets, strict=False):
            with target.open("wb") as pipe:
                part.write_matrix(pipe, layout)

    return write
