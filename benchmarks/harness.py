"""Times one piece of work for cohortkit and for each installed peer, on one core."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

_ENOUGH_SECONDS = 1.0
_MOST_REPEATS = 25

clock = time.perf_counter
"""``--cpu`` swaps this for CPU time, which a busy machine disturbs less."""


@dataclass(frozen=True)
class Timing:
    """`seconds` is None for a peer that is not installed."""

    name: str
    seconds: float | None
    accuracy: str = ""


@dataclass(frozen=True)
class Comparison:
    """A row of the table. The goal is `ratio` times as fast as the fastest peer, or at most `seconds`."""

    work: str
    ours: Timing
    peers: Sequence[Timing] = ()
    ratio: float | None = None
    seconds: float | None = None


def ours(
    work: Callable[[], Any], accuracy: Callable[[Any], str] = lambda _: "", *, threads: int = 1
) -> Timing:
    """Time cohortkit. A first call, which may compile, is not counted unless it shows the work to be long."""
    return _timed("cohortkit", work, accuracy, threads)


def peer(
    name: str, module: str, work: Callable[[], Any], accuracy: Callable[[Any], str] = lambda _: ""
) -> Timing:
    """Time a Python peer in the same way. `work` imports `module` itself."""
    if find_spec(module) is None:
        return Timing(name, None)
    __import__(module)
    return _timed(name, work, accuracy, threads=1)


def _timed(name: str, work: Callable[[], Any], accuracy: Callable[[Any], str], threads: int) -> Timing:
    seconds: list[float] = []
    with threadpool_limits(threads):
        while len(seconds) < _MOST_REPEATS and not _enough(seconds, may_compile=name == "cohortkit"):
            start = clock()
            answer = work()
            seconds.append(clock() - start)
    return Timing(name, min(seconds), accuracy(answer))


def _enough(seconds: list[float], may_compile: bool) -> bool:
    if len(seconds) == 1:
        return seconds[0] > (30 if may_compile else 8) * _ENOUGH_SECONDS
    return sum(seconds[1:]) > _ENOUGH_SECONDS


def r_peer(name: str, package: str, code: str, **data: Any) -> Timing:
    """Time an R peer, without R's start-up or the transfer of `data` (frames, arrays and numbers).

    `code` defines ``work <- function()`` and ``accuracy <- function(answer)``, which gives a string.
    """
    if not (rscript := shutil.which("Rscript")):
        return Timing(name, None)
    with TemporaryDirectory() as folder:
        script = Path(folder, "peer.R")
        loading = "\n".join(_r_assignments(data, Path(folder)))
        now = "as.numeric(Sys.time())" if clock is time.perf_counter else "sum(proc.time()[1:2])"
        limits = {"enough": _ENOUGH_SECONDS, "most": _MOST_REPEATS}
        script.write_text(_R_SCRIPT.format(package=package, loading=loading, code=code, now=now, **limits))
        finished = subprocess.run([rscript, script], capture_output=True, text=True)
    if finished.returncode == 3:
        return Timing(name, None)
    if finished.returncode:
        raise RuntimeError(f"{name} failed:\n{finished.stderr}")
    seconds, accuracy = finished.stdout.splitlines()[-1].split("\t")
    return Timing(name, float(seconds), accuracy)


def _r_assignments(data: Mapping[str, Any], folder: Path) -> list[str]:
    lines = []
    for name, value in data.items():
        path = json.dumps((folder / name).as_posix())
        if isinstance(value, pd.DataFrame):
            value.to_csv(folder / name, index=False)
            lines.append(f"{name} <- read.csv({path})")
        else:
            array = np.asarray(value, dtype=float)
            array.tofile(folder / name)
            values = f"readBin({path}, 'double', {array.size})"
            lines.append(
                f"{name} <- "
                + (f"matrix({values}, {len(array)}, byrow = TRUE)" if array.ndim == 2 else values)
            )
    return lines


_R_SCRIPT = """
if (!suppressMessages(require({package}))) quit(status = 3)
{loading}
{code}
.seconds <- c()
while (length(.seconds) < {most} && sum(.seconds[-1]) <= {enough} && sum(.seconds) <= 8 * {enough}) {{
  .start <- {now}
  .answer <- work()
  .seconds <- c(.seconds, {now} - .start)
}}
cat("\\n", min(.seconds), "\\t", accuracy(.answer), "\\n", sep = "")
"""
