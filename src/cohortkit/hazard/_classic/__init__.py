"""The classical models for interval-censored times, on arrays: step baselines and parametric families."""

from cohortkit.hazard._classic._curves import Kind
from cohortkit.hazard._classic._entry import PARAMETRIC_MODELS, fit_classic, fit_turnbull
from cohortkit.hazard._classic._latent import fit_latent
from cohortkit.hazard._classic._parametric_model import ParametricFit
from cohortkit.hazard._classic._significance import ALL_TERMS, log_rank, term_tests
from cohortkit.hazard._classic._step_fit import STEP_MODELS
from cohortkit.hazard._classic._step_model import StepFit

__all__ = [
    "ALL_TERMS",
    "PARAMETRIC_MODELS",
    "STEP_MODELS",
    "Kind",
    "ParametricFit",
    "StepFit",
    "fit_classic",
    "fit_latent",
    "fit_turnbull",
    "log_rank",
    "term_tests",
]
