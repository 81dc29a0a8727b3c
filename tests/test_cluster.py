"""A real Dask scheduler and two worker processes, on loopback."""

import os
import platform
import resource
import signal
import socket
import time

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit._demo_cohort import simulate_cohort
from cohortkit.compute import parallel_iterate, parallel_map, workers

FITS = {
    "quantile": lambda cohort, **where: ck.fit_quantile(
        "Surv(log(years), died) ~ age + smoker", cohort.samples, bootstrap=100, **where
    ),
    "hazard": lambda cohort, **where: ck.fit_hazard(
        "Interval(last_well, first_ill) ~ grip_kg", cohort.samples, members=3, **where
    ),
    "profiles": lambda cohort, **where: ck.fit_profiles(
        cohort.samples, ["grip_kg", "gait_m_s"], classes=[1, 2], bootstrap=19, **where
    ),
    "clock": lambda cohort, **where: ck.fit_clock(cohort.betas.iloc[:400], cohort.samples[:200], **where),
}


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("analysis", FITS)
def test_a_seed_gives_one_result_on_one_core_on_two_and_on_a_cluster(client, analysis):
    cohort, before = simulate_cohort(0), tasks_run(client)
    places = [{"jobs": 1}, {"jobs": 2}, {"scheduler": client.scheduler.address}]
    alone, *others = (FITS[analysis](cohort, seed=3, **where) for where in places)
    assert tasks_run(client) > before
    tolerance = 1e-4 if analysis == "clock" else 1e-9
    for other in others:
        for table in ("tidy", "glance", "augment"):
            expected = getattr(alone, table)()
            pd.testing.assert_frame_equal(getattr(other, table)(), expected, rtol=tolerance, atol=tolerance)


def test_the_data_travel_once_for_many_tasks_and_maps(client):
    with workers(scheduler=client):
        before = tasks_run(client)
        for _ in range(3):
            assert parallel_map(list.count, range(10), [1, 1, 2]) == [0, 2, 1, *[0] * 7]
        assert tasks_run(client) - before == 3 * 10 + 1


def test_many_short_tasks_travel_in_batches_and_keep_their_order(client):
    with workers(scheduler=client):
        before = tasks_run(client)
        assert parallel_map(int.__mul__, range(1001), 3) == [3 * task for task in range(1001)]
        assert tasks_run(client) - before < 100


def fresh_pages(size, repeats):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(repeats):
        np.ones(size).sum()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Dask tunes only glibc's allocator")
def test_a_worker_reuses_the_memory_of_freed_arrays(client):
    pages = 256
    with workers(scheduler=client):
        assert parallel_map(fresh_pages, [200], pages * 512)[0] < 20 * pages


def slowly(shared, task):
    time.sleep(0.05)
    return shared * task, os.getpid()


def test_killing_a_worker_in_mid_run_changes_nothing(client):
    with workers(scheduler=client):
        answers = parallel_iterate(slowly, range(60), 3)
        first = next(answers)
        os.kill(first[1], signal.SIGKILL)  # a worker that the fixture started
        assert [value for value, _ in [first, *answers]] == [3 * task for task in range(60)]


def test_workers_with_another_version_are_refused(client, monkeypatch):
    monkeypatch.setattr(ck, "__version__", "0.0.0")
    with pytest.raises(ck.InputError, match="same version"), workers(scheduler=client):
        pass


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ck.InputError, match="No Dask scheduler answers"), workers(scheduler=address):
            pass
