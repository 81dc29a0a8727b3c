"""A progress bar for work that lasts, on terminals only."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

_QUIET_SECONDS = 2.0

_lock = threading.RLock()
_display: Any = None


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that adds to the work done. The bar, with the time left, appears after two seconds."""
    if not (label and sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    with _lock:
        display = _shared_display()
        task = display.add_task(label, total=total, visible=False)
        display.advance(task, 0)  # so that the first step already gives a speed

    def show() -> None:
        with _lock:
            if task in display.task_ids:
                display.update(task, visible=True)
                display.start()

    timer = threading.Timer(_QUIET_SECONDS, show)
    timer.daemon = True
    timer.start()
    try:
        yield lambda amount: display.advance(task, amount)
    finally:
        timer.cancel()
        with _lock:
            display.remove_task(task)
            if display.live.is_started and not any(other.visible for other in display.tasks):
                display.stop()


def _shared_display() -> Any:
    global _display
    if _display is None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        _display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True, markup=False),
            speed_estimate_period=inf,  # a step may take longer than rich's usual 30 seconds
            transient=True,
            redirect_stdout=False,
        )
    return _display
