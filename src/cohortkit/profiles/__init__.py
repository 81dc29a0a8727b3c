"""Latent profile and latent class analysis, compared with classical clustering."""

from cohortkit.profiles._fit import fit_profiles
from cohortkit.profiles._result import ProfilesResult
from cohortkit.profiles._simulate import simulate
from cohortkit.profiles._study import study

__all__ = ["ProfilesResult", "fit_profiles", "simulate", "study"]
