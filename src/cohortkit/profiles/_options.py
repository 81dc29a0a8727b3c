"""The options of `fit_profiles`, in one form and checked against each other."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, get_args

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.choices import ProfileCovariateMethod, ProfileErrors, ProfileOutcomeMethod, ProfileVlmr
from cohortkit.errors import InputError, as_list, check_choice, check_count, check_share
from cohortkit.profiles._input import MAX_CLASSES
from cohortkit.tables import quoted
from cohortkit.tables.limits import check_limit

MAX_INDICATORS = 500
MAX_STARTS = 20_000
MAX_DRAWS = 100_000

Columns = str | Sequence[str]


def column_names(frame: pd.DataFrame, option: str, names: Columns | None) -> list[str]:
    found = [tables.find_column(frame, str(name)) for name in as_list(names)]
    check_limit(f"The list of {option}", len(found), "columns", MAX_INDICATORS)
    if repeated := [name for name in found if found.count(name) > 1]:
        raise InputError(f"{quoted(repeated[0])} is listed twice in {option}.")
    return found


def class_counts(classes: int | Iterable[int]) -> list[int]:
    counts = set()
    for count in classes if isinstance(classes, range) else as_list(classes):
        check_count("classes", count, 1, MAX_CLASSES)
        counts.add(int(count))
    if not counts:
        raise InputError("classes is empty. Give a number, or a list such as [1, 2, 3].")
    return sorted(counts)


def several_choices(option: str, given: Columns, known: tuple[str, ...]) -> list[str]:
    values = as_list(given)
    for value in values or [given]:
        check_choice(option, value, known)
    return [value for value in known if value in values]


def check_options(settings: Mapping[str, Any]) -> None:
    if not settings["indicators"]:
        raise InputError("Name at least one indicator column.")
    check_count("starts", settings["starts"], 1, MAX_STARTS)
    check_count("bootstrap", settings["bootstrap"], 0, MAX_DRAWS)
    if settings["reference"] is not None:
        check_count("reference", settings["reference"], 1, settings["classes"][-1])
    check_share("confidence", settings["confidence"])
    check_choice("covariate_method", settings["covariate_method"], get_args(ProfileCovariateMethod))
    check_choice("outcome_method", settings["outcome_method"], get_args(ProfileOutcomeMethod))
    check_choice("errors", settings["errors"], get_args(ProfileErrors))
    check_choice("vlmr", settings["vlmr"], get_args(ProfileVlmr))
    if not isinstance(settings["tolerance"], Real) or not 0 < float(settings["tolerance"]) < np.inf:
        raise InputError(f"tolerance must be a positive number, such as 1e-7, not {settings['tolerance']!r}.")
    if settings["weights"] and settings["sampling_weights"]:
        raise InputError("Give weights or sampling_weights, not both.")
    for design in ("sampling_weights", "cluster"):
        if settings[design] and settings["bootstrap"]:
            raise InputError(
                f"The bootstrap test draws independent, equal rows, so it cannot go with {design}. Use VLMR."
            )
        if settings[design] and settings["errors"] != "robust":
            raise InputError(f"With {design}, only robust errors are valid.")
    if settings["bound_variances"] and settings["covariances"] != ["zero"]:
        raise InputError("bound_variances needs zero covariances.")
    if settings["bound_variances"] and settings["covariates"] and settings["covariate_method"] == "one-step":
        raise InputError("The one-step model cannot bound the variances. Use the three-step method.")
