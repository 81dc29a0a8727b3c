"""cohortkit profiles, and its simulator and study."""

from pathlib import Path
from typing import Annotated, Any

from cohortkit.choices import (
    ProfileCovariances,
    ProfileCovariateMethod,
    ProfileErrors,
    ProfileOutcomeMethod,
    ProfileVariances,
    ProfileVlmr,
)
from cohortkit.cli.options import Computing, Flag, Output, Several
from cohortkit.cli.reading import Reading
from cohortkit.errors import InputError

Names = Annotated[list[str] | None, Several]


def profiles(
    file: Path,
    /,
    *columns: str,
    classes: Annotated[tuple[int, ...], Several] = (1, 2, 3, 4, 5, 6),
    variances: Annotated[tuple[ProfileVariances, ...], Several] = ("equal", "varying"),
    covariances: Annotated[tuple[ProfileCovariances, ...], Several] = ("zero",),
    starts: int = 200,
    bootstrap: int = 0,
    categorical: Names = None,
    covariates: Names = None,
    outcomes: Names = None,
    weights: str | None = None,
    sampling_weights: str | None = None,
    cluster: str | None = None,
    covariate_method: ProfileCovariateMethod = "three-step",
    outcome_method: ProfileOutcomeMethod = "bch",
    reference: int | None = None,
    truth: str | None = None,
    errors: ProfileErrors = "robust",
    vlmr: ProfileVlmr = "mplus",
    bound_variances: Flag = False,
    tolerance: float = 1e-7,
    confidence: float = 0.95,
    select: int | None = None,
    select_variances: ProfileVariances | None = None,
    select_covariances: ProfileCovariances | None = None,
    names: Names = None,
    saved: Path | None = None,
    reading: Reading = Reading(),
    computing: Computing = Computing(),
    output: Output,
) -> Any:
    """Find latent profiles or classes, and compare them with classical clustering.

    Example: cohortkit profiles survey.csv interest enjoyment efficacy --classes 1 2 3 4 --out profiles

    Parameters
    ----------
    file
        The data file.
    columns
        The indicators.
    classes
        The numbers of classes to compare.
    variances
        Whether classes share their variances.
    covariances
        Whether indicators covary within classes, and alike in all.
    starts
        Random starts for each model.
    bootstrap
        Draws for the bootstrap test against one class fewer; 199 is usual.
    categorical
        Indicators whose values are categories.
    covariates
        Columns or terms, such as "C(site)", that predict the profile.
    outcomes
        Columns to compare between profiles. Write "C(name)" where numbers are categories.
    weights
        A column of frequencies.
    sampling_weights
        A column of survey weights.
    cluster
        A column that groups dependent rows.
    covariate_method
        How covariates are related to the profiles.
    outcome_method
        How outcomes are related to the profiles.
    reference
        The profile that odds ratios compare with; by default the largest, 1.
    truth
        A column of known classes, to measure misclassification.
    errors
        Sandwich standard errors, or those from the observed information.
    vlmr
        The form of the Vuong-Lo-Mendell-Rubin test.
    bound_variances
        Keep variances above those of rounding to the scale's step, so that none collapses.
    tolerance
        The change in log-likelihood under which a run has converged.
    confidence
        The level of all intervals.
    select
        Report the model with this many classes, not the one with the lowest BIC.
    select_variances
        Report a model with these variances.
    select_covariances
        Report a model with these covariances.
    names
        Names for the profiles, largest first.
    saved
        The model.npz of an earlier run on this file, to select from or name without a refit.
    """
    from cohortkit.profiles import ProfilesResult, fit_profiles
    from cohortkit.results import read_saved

    options: dict[str, Any] = {
        "classes": classes,
        "variances": variances,
        "covariances": covariances,
        "starts": starts,
        "bootstrap": bootstrap,
        "categorical": categorical,
        "covariates": covariates,
        "outcomes": outcomes,
        "weights": weights,
        "sampling_weights": sampling_weights,
        "cluster": cluster,
        "covariate_method": covariate_method,
        "outcome_method": outcome_method,
        "reference": reference,
        "truth": truth,
        "errors": errors,
        "vlmr": vlmr,
        "bound_variances": bound_variances,
        "tolerance": tolerance,
        "confidence": confidence,
    }
    wanted, data = (select, select_variances, select_covariances), reading.table(file)
    if saved is None:
        result = fit_profiles(data, columns, **options, **computing.keywords())
        return result.select(*wanted, names=names) if names or wanted != (None,) * 3 else result
    if columns or any(value != (profiles.__kwdefaults__ or {})[name] for name, value in options.items()):
        raise InputError(
            "--saved keeps the earlier run's columns and options. Give only --select options and --names."
        )
    if (earlier := read_saved(saved)).analysis != "profiles":
        raise InputError(f"{saved} is a {earlier.analysis} model, not a profile model.")
    return ProfilesResult.restore(earlier).select(*wanted, names=names, data=data)


def simulate(*, n: int = 500, missing: float = 0.02, seed: int = 0, output: Output) -> Any:
    """Simulate three profiles on four scales, with a covariate and an outcome.

    Example: cohortkit simulate profiles --n 1000 --out simulated

    Parameters
    ----------
    n
        The number of people.
    missing
        The share of indicator cells that are blank.
    seed
        The random seed.
    """
    from cohortkit import profiles

    return {"data": profiles.simulate(n, missing=missing, seed=seed)}


def study(*, runs: int = 20, computing: Computing = Computing(), output: Output) -> Any:
    """Compare latent profiles with average linkage, Ward's method and k-means on simulated data.

    Example: cohortkit study profiles --runs 100 --out study

    Parameters
    ----------
    runs
        Replicates of each of the 12 cells.
    """
    from cohortkit import profiles

    return profiles.study(runs, **computing.keywords())
