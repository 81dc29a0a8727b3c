"""``run.json``: what was run, on what, with which versions, and which files it wrote."""

import hashlib
import json
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cohortkit
from cohortkit.errors import InputError
from cohortkit.results import Result
from cohortkit.results.atomic import files_below

if TYPE_CHECKING:
    from cohortkit.cli._invocation import Invocation

NAME = "run.json"
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "matplotlib")


def write(folder: Path, invocation: "Invocation", result: Result[Any, Any] | None) -> None:
    settings = invocation.options | (result.settings if result else {})
    record = {
        "program": "cohortkit",
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "arguments": invocation.arguments,
        "directory": _way_back(folder),
        "seed": settings.get("seed"),
        "settings": settings,
        "inputs": [{"path": str(path), "sha256": checksum(path)} for path in invocation.inputs],
        "rows": result and {"read": result.rows.read, "used": result.rows.used},
        "files": [*files_below(folder), NAME],
    }
    # The round trip turns Infinity and NaN, which are not JSON, into strings.
    plain = json.loads(json.dumps(record, default=str), parse_constant=str)
    text = json.dumps(plain, indent=2, ensure_ascii=False)
    (folder / NAME).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def read(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((folder / NAME).read_bytes())
        if record["program"] == "cohortkit" and {"arguments", "directory", "inputs", "files"} <= set(record):
            return record
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{folder} has no readable {NAME}, so it is not a folder that cohortkit wrote.")


def files_written(folder: Path) -> list[str] | None:
    try:
        return list(read(folder)["files"])
    except InputError:
        return None


def versions() -> dict[str, str]:
    ours = {"cohortkit": cohortkit.__version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}


def checksum(path: Path) -> str | None:
    """The SHA-256 of a file, or of a folder's files. A pipe has none: it can be read only once."""
    if path.is_dir():
        listing = "".join(f"{checksum(path / name)}  {name}\n" for name in files_below(path))
        return hashlib.sha256(listing.encode()).hexdigest()
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _way_back(folder: Path) -> str:
    """The working directory as seen from the folder, so that a project can be moved and rerun."""
    try:
        return Path(os.path.relpath(Path.cwd(), folder)).as_posix()
    except ValueError:  # another drive
        return str(Path.cwd())
