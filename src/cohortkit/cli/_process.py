"""Exit status, messages and signals."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType

from cyclopts import CycloptsError

from cohortkit.cli._invocation import Invocation
from cohortkit.errors import CohortkitError, CohortkitWarning, InputError
from cohortkit.text import shown

_BAD_INPUT, _FAILED = 2, 1


def main() -> None:
    """The ``cohortkit`` program."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    status = [_FAILED]
    # Python handles signals on the main thread and between calls, so a long kernel must run on another.
    work = threading.Thread(target=lambda: status.append(run(sys.argv[1:])), daemon=True)
    work.start()
    while work.is_alive():
        work.join(0.2)
    gc.freeze()  # or the interpreter would search everything for cycles on its way out
    sys.exit(status[-1])


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        # Held back, so that a refusal is the only line that the user has to read.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", CohortkitWarning)
            text = Invocation.parse(arguments).execute()
    except (CycloptsError, InputError) as error:
        return _fail(error, _BAD_INPUT)
    except (CohortkitError, OSError) as error:
        return _fail(error, _FAILED)
    except MemoryError:
        return _fail("This machine ran out of memory.", _FAILED)
    if text:
        with suppress(BrokenPipeError):
            print(text, flush=True)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print(f"Warning: {shown(message)}", file=sys.stderr)
    return 0


def _fail(error: object, status: int) -> int:
    print(f"Error: {shown(' '.join(str(error).splitlines()))}", file=sys.stderr)
    return status


def _stop(number: int, frame: FrameType | None) -> None:
    # Looked up, not imported: what is not loaded has nothing to clean up, and an import could wait.
    if abandon_drafts := getattr(sys.modules.get("cohortkit.results.atomic"), "abandon_drafts", None):
        abandon_drafts()
    for child in getattr(sys.modules.get("multiprocessing"), "active_children", list)():
        child.terminate()
    restore_cursor = b"\x1b[?25h\n" if os.isatty(2) else b""
    os.write(2, restore_cursor + b"Stopped.\n")
    os._exit(128 + number)
