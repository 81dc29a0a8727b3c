"""Shares out a few seconds of pure Python: threads cannot divide it, and new processes start too slowly."""

import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from cohortkit.compute._parallel import one_core, worker_count

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_MOST_TICKETS = 256


def forked_map(function: Callable[[Task], Answer], tasks: Sequence[Task]) -> list[Answer]:
    """``function(task)`` for each task, here and, on Linux, in forked copies of this process.

    Only answers come back, so `function` must have no effect that matters. What a copy fails at is done
    again here, and raises its error as usual.
    """
    copies = min(worker_count(), len(tasks)) - 1
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    answers = _share_out(function, tasks[:_MOST_TICKETS], copies) if copies > 0 and can_fork else {}
    return [answers[index] if index in answers else function(task) for index, task in enumerate(tasks)]


def _share_out(function: Callable[[Task], Answer], tasks: Sequence[Task], copies: int) -> dict[int, Answer]:
    # A byte for each task waits in a pipe, and whoever is free reads the next.
    tickets, dispenser = os.pipe()
    os.write(dispenser, bytes(range(len(tasks))))
    os.close(dispenser)

    def take_tasks() -> dict[int, Answer]:
        return {index: function(tasks[index]) for (index,) in iter(lambda: os.read(tickets, 1), b"")}

    context = multiprocessing.get_context("fork")
    # One core each: a copy that woke a pool of threads, which it does not inherit, would wait for ever.
    with one_core(), ExitStack() as stack:
        stack.callback(os.close, tickets)
        receivers = []
        for _ in range(copies):
            receiver, sender = context.Pipe(duplex=False)
            receivers.append(stack.enter_context(receiver))
            copy = context.Process(target=_serve, args=(take_tasks, receiver, sender), daemon=True)
            with sender, suppress(OSError), warnings.catch_warnings(action="ignore"):  # of idle threads
                copy.start()
                stack.callback(copy.join)
                stack.callback(copy.kill)
        answers = take_tasks()
        for receiver in receivers:
            with suppress(EOFError, OSError):
                answers |= receiver.recv()
    return answers


def _serve(work: Callable[[], object], receiver: Connection, sender: Connection) -> None:
    receiver.close()  # or sending would block for ever once the original has gone
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    with suppress(Exception):
        sender.send(work())
