"""Reading each file format, and writing CSV, beside the bare library call, which checks nothing.

Rows are timed on one core unless they say otherwise.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyreadstat
import rdata

import cohortkit as ck
from benchmarks.harness import Comparison, ours, peer
from cohortkit.compute import workers
from cohortkit.tables import write_csv

LIMIT_SECONDS = 5


def cohort(rows: int) -> pd.DataFrame:
    """Twelve columns: an id, two of words, and numbers with a twentieth blank."""
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((rows, 9)) < 0.05, np.nan, rng.normal(50, 10, (rows, 9)).round(3))
    return pd.DataFrame(numbers, columns=[f"x{index}" for index in range(9)]).assign(
        id=[f"P{index:07}" for index in range(rows)],
        sex=rng.choice(["female", "male"], rows),
        site=rng.choice(["north", "south", "east", "west"], rows),
    )


# The file's name, how to write it, and the peer's name, module and call.
FORMATS = {
    "CSV": ("a.csv", write_csv, "pandas", "pandas", pd.read_csv),
    "CSV in UTF-16 with decimal commas": (
        "b.csv",
        lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-16"),
        "pandas",
        "pandas",
        lambda path: pd.read_csv(path, sep=";", decimal=",", encoding="utf-16"),
    ),
    "Excel": (
        "a.xlsx",
        lambda frame, path: frame.to_excel(path, index=False, engine="xlsxwriter"),
        "pandas with calamine",
        "pandas",
        lambda path: pd.read_excel(path, engine="calamine"),
    ),
    "SPSS": ("a.sav", pyreadstat.write_sav, "pyreadstat", "pyreadstat", pyreadstat.read_sav),
    "Stata": ("a.dta", pyreadstat.write_dta, "pandas", "pandas", pd.read_stata),
    "SAS transport": ("a.xpt", pyreadstat.write_xport, "pyreadstat", "pyreadstat", pyreadstat.read_xport),
    "RDS": ("a.rds", lambda frame, path: rdata.write_rds(path, frame), "rdata", "rdata", rdata.read_rds),
    "Parquet": (
        "a.parquet",
        pd.DataFrame.to_parquet,
        "pandas",
        "pyarrow",
        lambda path: pd.read_parquet(path, use_threads=False),
    ),
}


def read_with(jobs: int, path: Path) -> pd.DataFrame:
    with workers(jobs):
        return ck.read_table(path)


def comparisons() -> Iterator[Comparison]:
    frame = cohort(100_000)
    with TemporaryDirectory() as folder:
        for kind, (name, write, library, module, read) in FORMATS.items():
            write(frame, path := Path(folder, name))
            yield Comparison(
                f"read {kind}, 100,000 x 12",
                ours(lambda path=path: read_with(1, path)),
                [peer(library, module, lambda path=path, read=read: read(path))],
                seconds=LIMIT_SECONDS,
            )
        path = Path(folder, "a.csv")
        yield Comparison(
            "write CSV, 100,000 x 12",
            ours(lambda: write_csv(frame, path)),
            [peer("pandas", "pandas", lambda: frame.to_csv(path, index=False))],
            seconds=LIMIT_SECONDS,
        )
        for rows, jobs, cores in (500, 1, ""), (1_000_000, 2, ", two cores"):
            write_csv(cohort(rows), path)
            yield Comparison(
                f"read CSV, {rows:,} x 12{cores}",
                ours(lambda jobs=jobs: read_with(jobs, path)),
                [peer("pandas", "pandas", lambda: pd.read_csv(path))],
            )
