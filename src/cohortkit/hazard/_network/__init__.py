"""Piecewise-exponential networks: the smooth default, and the imputation pipeline that it improves on."""

from cohortkit.hazard._network._bins import TimeScale
from cohortkit.hazard._network._decayed import fit_decayed_network
from cohortkit.hazard._network._ensemble import Ensemble
from cohortkit.hazard._network._imputed import fit_imputed_network
from cohortkit.hazard._network._training import HIDDEN_UNITS, fit_network

__all__ = [
    "HIDDEN_UNITS",
    "Ensemble",
    "TimeScale",
    "fit_decayed_network",
    "fit_imputed_network",
    "fit_network",
]
