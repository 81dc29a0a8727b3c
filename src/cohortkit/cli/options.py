"""The options that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from cohortkit.text import Language

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Several = Parameter(consume_multiple=True, negative=())
"""Marks a list option that takes its values in a row, as in ``--classes 1 2 3``."""


@Parameter(name="*", group="Computing")
@dataclass(frozen=True, kw_only=True)
class Computing:
    """Where the work runs, and its randomness.

    Parameters
    ----------
    seed
        The same seed gives the same result on any number of cores.
    jobs
        How many cores to use; all of them unless given.
    scheduler
        The address of a Dask scheduler to spread the work over.
    """

    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    def keywords(self) -> dict[str, Any]:
        return dict(vars(self))


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """The folder that receives whatever a command returns.

    Parameters
    ----------
    out
        The folder to create. It appears whole or not at all.
    overwrite
        Replace the folder of an earlier run.
    language
        The language of the report and the figures.
    """

    out: Path
    overwrite: Flag = False
    language: Language = "en"
