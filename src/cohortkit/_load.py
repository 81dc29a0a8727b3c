"""Opens a saved model of any analysis."""

from importlib import import_module
from os import PathLike
from typing import Any

from cohortkit.results import read_saved


def load(path: str | PathLike[str]) -> Any:
    """Open a model that ``save`` or the command line wrote. No code in the file is run.

    The result answers ``tidy``, ``glance`` and ``predict``. What needs subjects takes ``data=``.
    """
    saved = read_saved(path)
    analysis = import_module(f"cohortkit.{saved.analysis}")
    return getattr(analysis, f"{saved.analysis.title()}Result").restore(saved)
