"""The values that options take. Apart from the analyses, so that ``--help`` need not import them."""

from typing import Literal

HazardModelName = Literal[
    "network",
    "spline",
    "imputed-network",
    "turnbull",
    "cox",
    "proportional-odds",
    "exponential",
    "weibull",
    "lognormal",
    "loglogistic",
]
HazardTruth = Literal["peaks", "weibull", "bathtub", "crossing"]
HazardVisits = Literal["wide", "narrow", "current-status"]
