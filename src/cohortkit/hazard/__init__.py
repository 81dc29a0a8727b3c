"""Hazard and survival curves from event times that are known only to lie between two visits."""

from cohortkit.hazard._fit import fit_hazard
from cohortkit.hazard._imputation import pool
from cohortkit.hazard._result import HazardResult
from cohortkit.hazard._simulate import simulate, true_hazard, true_survival
from cohortkit.hazard._study import study

__all__ = ["HazardResult", "fit_hazard", "pool", "simulate", "study", "true_hazard", "true_survival"]
