"""Biological age and disease risk from DNA methylation. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cohortkit.clock._comparison.compare import compare
    from cohortkit.clock._comparison.study import study
    from cohortkit.clock._competition import competition_score, write_submission
    from cohortkit.clock._data import import_matrix
    from cohortkit.clock._estimators.linear import ElasticNetClock, ElasticNetRisk, RidgeClock, StackClock
    from cohortkit.clock._estimators.nonlinear import AutoencoderClock, CatBoostClock, MLPClock
    from cohortkit.clock._fit import fit_clock
    from cohortkit.clock._result import ClockResult, load_clock
    from cohortkit.clock._simulate import simulate
    from cohortkit.clock._stages.recipe import Recipe

__all__ = [
    "AutoencoderClock",
    "CatBoostClock",
    "ClockResult",
    "ElasticNetClock",
    "ElasticNetRisk",
    "MLPClock",
    "Recipe",
    "RidgeClock",
    "StackClock",
    "compare",
    "competition_score",
    "fit_clock",
    "import_matrix",
    "load_clock",
    "simulate",
    "study",
    "write_submission",
]

_HOMES = {
    "_comparison.compare": ("compare",),
    "_comparison.study": ("study",),
    "_competition": ("competition_score", "write_submission"),
    "_data": ("import_matrix",),
    "_estimators.linear": ("ElasticNetClock", "ElasticNetRisk", "RidgeClock", "StackClock"),
    "_fit": ("fit_clock",),
    "_stages.recipe": ("Recipe",),
    "_result": ("ClockResult", "load_clock"),
    "_simulate": ("simulate",),
    "_estimators.nonlinear": ("AutoencoderClock", "CatBoostClock", "MLPClock"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
