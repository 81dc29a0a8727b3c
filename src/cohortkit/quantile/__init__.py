"""Varying-coefficient composite quantile regression for censored times whose status is partly missing."""

from cohortkit.quantile._fit import fit_quantile
from cohortkit.quantile._result import QuantileResult
from cohortkit.quantile._simulate import simulate
from cohortkit.quantile._solve import Solution, solve
from cohortkit.quantile._study import study

__all__ = ["QuantileResult", "Solution", "fit_quantile", "simulate", "solve", "study"]
