"""Estimates for what a cohort study did not observe. Names load on first use, so importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cohortkit.errors import (
    CohortkitError,
    CohortkitWarning,
    ConvergenceWarning,
    FitError,
    InputError,
    StatisticalWarning,
)

if TYPE_CHECKING:
    from cohortkit._load import load
    from cohortkit.clock import fit_clock
    from cohortkit.hazard import fit_hazard
    from cohortkit.profiles import fit_profiles
    from cohortkit.quantile import fit_quantile
    from cohortkit.tables import read_table

__version__ = "0.1.0"

__all__ = [
    "CohortkitError",
    "CohortkitWarning",
    "ConvergenceWarning",
    "FitError",
    "InputError",
    "StatisticalWarning",
    "fit_clock",
    "fit_hazard",
    "fit_profiles",
    "fit_quantile",
    "load",
    "read_table",
]

ANALYSES = ("quantile", "hazard", "profiles", "clock")
_HOMES = {"load": "_load", "read_table": "tables"} | {f"fit_{name}": name for name in ANALYSES}


def __getattr__(name: str) -> Any:
    if name in ANALYSES:
        return import_module(f"cohortkit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"cohortkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'cohortkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *ANALYSES]
