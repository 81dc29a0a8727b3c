import io
import os
import sys
import threading
import time

import pytest

from cohortkit import InputError
from cohortkit.compute import (
    _progress,
    forked_map,
    parallel_iterate,
    parallel_map,
    progress,
    worker_count,
    workers,
)


@pytest.mark.parametrize("options", [{}, {"at_once": 1}, {"at_once": 2}, {"processes": True}])
def test_answers_come_in_order(options):
    with workers(2):
        assert parallel_map(pow, range(9), 2, **options) == [2**k for k in range(9)]


def test_a_map_inside_a_task_stays_on_its_thread():
    def outer(_, task):
        with workers(2):
            inner = parallel_map(lambda _, task: threading.get_ident(), range(4), None)
            return set(inner) == {threading.get_ident()} and worker_count() == 1

    with workers(2):
        assert all(parallel_map(outer, range(4), None))


def test_at_once_bounds_the_answers_that_wait():
    started = []
    with workers(2):
        for task in parallel_iterate(lambda _, k: started.append(k) or k, range(20), None, at_once=2):
            assert len(started) <= task + 2


def test_a_task_s_error_reaches_the_caller():
    with workers(2), pytest.raises(ZeroDivisionError):
        parallel_map(divmod, [1, 0, 2], 1)


@pytest.mark.parametrize("jobs", [0, -1, 1.5])
def test_bad_jobs_are_refused(jobs):
    with pytest.raises(InputError, match="jobs"), workers(jobs):
        pass


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_bar_on_a_terminal_only(monkeypatch, terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream := Stream())
    monkeypatch.setattr(_progress, "_display", None)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0.0)
    with progress("Drawing [red]", 2) as advance:
        advance(1)
        for _ in range(500 if terminal else 5):
            if "Drawing" not in stream.getvalue():
                time.sleep(0.01)
    assert ("Drawing [red]" in stream.getvalue()) == terminal


def test_forked_work_is_shared_out_and_comes_back_in_order():
    def slowly(task):  # a closure, which could not be pickled
        time.sleep(0.05)
        return task**2, os.getpid()

    with workers(2):
        squares, processes = zip(*forked_map(slowly, range(10)), strict=True)
    assert squares == tuple(task**2 for task in range(10))
    assert len(set(processes)) == (2 if sys.platform == "linux" else 1)


def test_what_a_forked_copy_fails_at_is_done_again_and_an_error_is_raised_here():
    original = os.getpid()

    def fatal_in_a_copy(task):
        time.sleep(0.02)
        return task if os.getpid() == original else os._exit(1)

    with workers(2):
        assert forked_map(fatal_in_a_copy, range(6)) == list(range(6))
        with pytest.raises(ZeroDivisionError):
            forked_map(lambda task: 1 / task, [2, 1, 0])
