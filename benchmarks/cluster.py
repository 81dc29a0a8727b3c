"""A minute's work on two Dask worker processes over loopback, beside the same on two local cores."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import cohortkit as ck
from benchmarks.harness import Comparison, Timing

SECONDS = 60
ROWS = 100_000
MOST_OVERHEAD = 0.15


def comparisons() -> Iterator[Comparison]:
    if find_spec("distributed") is None:
        yield Comparison("a cluster", Timing("cohortkit", 0.0), [Timing("Dask", None)])
        return
    from distributed import LocalCluster

    people = ck.quantile.simulate(ROWS)

    def fit(name: str, draws: int, **where: Any) -> Timing:
        start = time.perf_counter()
        result = ck.fit_quantile(
            "Surv(log(time), status) ~ z1 + z2 + vc(x, by=u)", people, bootstrap=draws, **where
        )
        return Timing(name, time.perf_counter() - start, f"SE {result.tidy()['std_error'][0]:.9f}")

    fit("compiling", 50, jobs=2)
    few, more = (fit("sizing", draws, jobs=2).seconds for draws in (50, 150))
    draws = int(round(100 * SECONDS / (more - few), -2))
    local = fit("two local cores", draws, jobs=2)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        remote = fit("cohortkit", draws, scheduler=cluster.scheduler_address)
    work = f"{draws:,} bootstrap draws of {ROWS:,} rows on new workers"
    yield Comparison(work, remote, [local], ratio=round(1 / (1 + MOST_OVERHEAD), 2))
