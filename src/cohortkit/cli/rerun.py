"""``cohortkit rerun``."""

from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cohortkit.errors import CohortkitError, InputError

# Wider than what another number of cores can change, for another machine's rounding. Clocks use float32.
_TOLERANCE, _CLOCK_TOLERANCE = 1e-7, 1e-4


def rerun(folder: Path, /, *, jobs: int | None = None, scheduler: str | None = None) -> str:
    """Repeat an earlier run and say whether its numbers agree. Exit status 1 if they differ.

    Example: cohortkit rerun results

    Parameters
    ----------
    folder
        The earlier run's folder, which is left as it is.
    jobs
        How many cores to use, whatever the earlier run used.
    scheduler
        The address of a Dask scheduler. The earlier run's is never contacted.
    """
    from cohortkit.cli import _run_record
    from cohortkit.cli._invocation import Invocation

    record = _run_record.read(folder)
    if pipes := [entry["path"] for entry in record["inputs"] if entry["sha256"] is None]:
        raise InputError(f"The input {pipes[0]} was a pipe, which cannot be read again.")
    earlier = folder.resolve()
    with chdir(_working_directory(earlier, record)), TemporaryDirectory() as scratch:
        invocation = Invocation.parse(record["arguments"])
        if invocation.output is None:
            raise InputError(f"{folder / _run_record.NAME} does not hold a command that can be repeated.")
        changes = list(_changes(record))
        again = Path(scratch, "again")
        invocation.redirected(out=again, jobs=jobs, scheduler=scheduler).execute()
        tables = [name for name in _run_record.read(again)["files"] if name.endswith(".csv")]
        tolerance = _CLOCK_TOLERANCE if {"clock", "demo"} & set(record["arguments"][:2]) else _TOLERANCE
        faults = [
            f"{name} {fault}."
            for name in tables
            if (fault := _fault(earlier / name, again / name, tolerance))
        ]
    if faults:
        raise CohortkitError(" ".join(["The numbers differ.", *changes, *faults]))
    return "\n".join([*changes, f"The numbers agree, within {tolerance:g} relative, in {', '.join(tables)}."])


def _working_directory(earlier: Path, record: dict[str, Any]) -> Path:
    """Where the run was started or, if the folder has moved away from its inputs, where we are."""
    started = (earlier / record["directory"]).resolve()
    names = [entry["path"] for entry in record["inputs"]]
    for place in (started, Path.cwd()):
        if place.is_dir() and all((place / name).exists() for name in names):
            return place
    lost = next(name for name in names if not (started / name).exists())
    raise InputError(f"The input {lost} is missing. Put it back, or rerun from the folder that holds it.")


def _changes(record: dict[str, Any]) -> Iterator[str]:
    from cohortkit.cli import _run_record

    for entry in record["inputs"]:
        if _run_record.checksum(Path(entry["path"])) != entry["sha256"]:
            yield f"The input {entry['path']} has changed since the run."
    for name, now in _run_record.versions().items():
        if (then := record.get("versions", {}).get(name, now)) != now:
            yield f"The run used {name} {then}, and this is {now}."


def _fault(earlier: Path, again: Path, tolerance: float) -> str:
    """How two tables differ, if they do."""
    import numpy as np
    import pandas as pd

    try:
        old, new = (pd.read_csv(path, low_memory=False) for path in (earlier, again))
    except (OSError, ValueError):
        return "is missing or unreadable"
    if len(old) != len(new):
        return f"had {len(old):,} rows and now has {len(new):,}"
    if lost := [name for name in old.columns if name not in new.columns]:
        return f"no longer has the column {lost[0]}"
    for name in old.columns.drop("seconds", errors="ignore"):  # a comparison of methods times them
        if old[name].dtype.kind in "fi" and new[name].dtype.kind in "fi":
            size = np.abs(old[name][np.isfinite(old[name])])
            floor = tolerance * (size.median() if len(size) else 0) + 1e-12
            same = np.isclose(new[name], old[name], rtol=tolerance, atol=floor, equal_nan=True)
        else:
            same = (old[name].astype(str) == new[name].astype(str)) | (old[name].isna() & new[name].isna())
        if not same.all():
            row = int(np.argmin(same))
            return f"had {old[name][row]} for {name} in row {row + 2}, and now has {new[name][row]}"
    return ""
