"""The exceptions and warnings that users can catch, and the option checks that raise them."""

import sys
import warnings
from collections.abc import Collection, Iterable
from importlib import import_module
from numbers import Integral, Real
from types import FrameType, ModuleType
from typing import Any


class CohortkitError(Exception):
    """The parent of every error that cohortkit raises on purpose."""


class InputError(CohortkitError, ValueError):
    """A file, column, formula or option is wrong. The message names the cause."""


class FitError(CohortkitError, RuntimeError):
    """The input is valid, but the model cannot be fitted to it."""


class CohortkitWarning(UserWarning):
    """The parent of every cohortkit warning."""


class ConvergenceWarning(CohortkitWarning):
    """An iteration stopped before it met its criterion."""


class StatisticalWarning(CohortkitWarning):
    """The fit is complete, but the data support part of it only weakly."""


def warn(message: object, category: type[CohortkitWarning] = StatisticalWarning) -> None:
    """Issue a warning that points at the user's own line."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith(("cohortkit.", "contextlib", "functools")):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(str(message), category, stacklevel=depth)


def as_list(values: Any) -> list[Any]:
    """The value of an option that takes none, one or several."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse an option's value that is not among `choices`."""
    if value not in tuple(choices):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse an option's value that is not a whole number in the given range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")


def check_share(name: str, value: object) -> None:
    """Refuse an option's value that is not strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {module}. Install it by running pip install ".[{extra}]" in the cohortkit folder.'
        ) from error
