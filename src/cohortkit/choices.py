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

ClockTrainOn = Literal["controls", "all"]
ClockRisk = Literal["auto", "probes", "adjusted", "none"]
ClockInterval = Literal["scaled", "constant"]
ClockReference = Literal["model", "cohort"]
ClockPart = Literal["learners", "screens", "fills", "scores", "learning-curve"]
MatrixScale = Literal["beta", "percent", "m", "logit", "raw"]
MatrixOrientation = Literal["probes-in-rows", "samples-in-rows"]
MatrixLayout = Literal["plain", "competition", "geo"]

QuantileMethod = Literal["imputation", "calibration", "complete-case", "augmented"]
QuantileCensoring = Literal["auto", "km", "cox"]
QuantileStatusModel = Literal["auto", "flexible", "linear", "rich"]
QuantileErrors = Literal["normal", "t5"]
QuantileFollowUp = Literal["independent", "early-end", "by-covariate", "entry-date"]

ProfileVariances = Literal["equal", "varying"]
ProfileCovariances = Literal["zero", "equal", "varying"]
ProfileCovariateMethod = Literal["three-step", "bch", "one-step"]
ProfileOutcomeMethod = Literal["bch", "three-step"]
ProfileErrors = Literal["robust", "information"]
ProfileVlmr = Literal["mplus", "vuong"]
