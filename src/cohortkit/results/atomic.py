"""Files and folders that appear whole or not at all. Each is drafted beside its place, then renamed."""

import ctypes
import os
import shutil
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from cohortkit.errors import InputError

Manifest = Callable[[Path], Collection[str] | None]
"""Gives the files that we wrote in a folder, as POSIX paths below it; None if the folder is not ours."""

_FILE_BROWSER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}

_drafts: set[Path] = set()
_publishing = threading.Lock()


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    if (path := path.expanduser()).is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    with scratch_beside(path := path.resolve()) as draft:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        _flush(draft)
        with _publishing:
            draft.replace(path)


@contextmanager
def new_folder(path: Path, manifest: Manifest, *, overwrite: bool) -> Iterator[Path]:
    """Yield an empty folder to fill, which takes the place of `path` if the block succeeds."""
    check_folder(path, manifest, overwrite=overwrite)
    with scratch_beside(place := path.resolve()) as draft:
        draft.mkdir()
        if place.exists():
            shutil.copymode(place, draft)
        yield draft
        for name in files_below(draft):
            _flush(draft / name)
        with _publishing:
            check_folder(path, manifest, overwrite=overwrite)
            if overwrite and place.exists():
                _swap(draft, place)
            else:
                _remove_if_vacant(place)
                draft.rename(place)  # fails rather than replace another run's folder


def check_folder(path: Path, manifest: Manifest, *, overwrite: bool) -> None:
    """Refuse a place for a folder that we cannot write, or where we would delete what we did not write."""
    place = path.resolve()
    parent = next(folder for folder in place.parents if folder.exists()) if place.parents else place
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{path} cannot be written, because {parent} is not a folder that you may write to.")
    if not place.exists():
        return
    if not place.is_dir():
        raise InputError(f"{path} is a file. Name a new folder.")
    if Path.cwd().is_relative_to(place):
        raise InputError(f"{path} is the folder that you are working in. Name a new folder inside it.")
    if _is_vacant(place):
        return
    ours = manifest(place)
    if ours is None:
        raise InputError(f"{path} holds files that cohortkit did not write. Name a new or empty folder.")
    if not overwrite:
        raise InputError(f"{path} holds an earlier run. Add --overwrite to replace it, or name a new folder.")
    expected = {str(part) for name in ours for part in (Path(name), *Path(name).parents)}
    for entry in place.rglob("*"):
        if str(name := entry.relative_to(place)) not in expected and entry.name not in _FILE_BROWSER_LITTER:
            raise InputError(
                f"{path} holds {name}, which cohortkit did not write. Move it, or name a new folder."
            )


def files_below(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def abandon_drafts() -> None:
    """Delete every draft and let none be published, ever. For a process that is about to exit."""
    _publishing.acquire()
    for draft in list(_drafts):
        _delete(draft)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an unused name beside `path`. What is left there goes when the block ends, or on Ctrl-C."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _unfinished_name(path)
    _drafts.add(draft)
    try:
        yield draft
    finally:
        _delete(draft)
        _drafts.discard(draft)


def _unfinished_name(path: Path) -> Path:
    return path.with_name(f".{path.name[:60]}.{uuid4().hex[:8]}.unfinished")


def _swap(first: Path, second: Path) -> None:
    """Exchange two folders: in one step where the system can, so that a kill never finds neither in place."""
    if sys.platform == "linux":
        here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
        rename = getattr(ctypes.CDLL(None), "renameat2", None)
        if rename and rename(here, bytes(first), here, bytes(second), exchange) == 0:
            return
    earlier = second.rename(_unfinished_name(second).with_suffix(".earlier"))
    try:
        first.rename(second)
    except OSError:
        earlier.rename(second)
        raise
    earlier.rename(first)


def _is_vacant(folder: Path) -> bool:
    return all(entry.name in _FILE_BROWSER_LITTER for entry in folder.iterdir())


def _remove_if_vacant(folder: Path) -> None:
    for name in _FILE_BROWSER_LITTER:
        (folder / name).unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        folder.rmdir()


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
