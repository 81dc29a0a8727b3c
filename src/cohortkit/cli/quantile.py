"""cohortkit quantile, and its simulator and study."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cohortkit.choices import (
    QuantileCensoring,
    QuantileErrors,
    QuantileFollowUp,
    QuantileMethod,
    QuantileStatusModel,
)
from cohortkit.cli.options import Computing, Output, Several
from cohortkit.cli.reading import Reading
from cohortkit.errors import InputError

Names = Annotated[list[str] | None, Several]
Numbers = Annotated[list[float] | None, Several]


def quantile(
    file: Path,
    formula: str,
    /,
    *,
    levels: Annotated[tuple[float, ...], Several] = (5,),
    method: QuantileMethod = "imputation",
    censoring: QuantileCensoring = "auto",
    horizon: str = "auto",
    bootstrap: int = 500,
    event: Names = None,
    alive: Names = None,
    unknown: Names = None,
    censored: Names = None,
    eligible: str | None = None,
    strata: Names = None,
    knots: Numbers = None,
    knots_at: Numbers = None,
    status_model: QuantileStatusModel = "auto",
    status_penalty: float = 0.5,
    weights: str | None = None,
    cluster: str | None = None,
    confidence: float = 0.95,
    reading: Reading = Reading(),
    computing: Computing = Computing(),
    output: Output,
) -> Any:
    """Quantile regression for censored times whose event status may be blank.

    Example: cohortkit quantile trial.csv "Surv(log(months), status) ~ treated + vc(nodes, by=size)" --out fit

    Parameters
    ----------
    file
        The data file.
    formula
        Surv(time, status) ~ terms. vc(x, by=u) lets the effect of x vary with u; s(u) is a plain smooth.
    levels
        A number of equally spaced quantile levels, or the levels, as in --levels 0.25 0.5.
    method
        What stands for a blank status.
    censoring
        auto and cox let censoring depend on the covariates; km does not.
    horizon
        auto, none, or a time on the outcome's scale (a log, if the formula takes one).
    bootstrap
        Draws behind the intervals and tests; 0 gives point estimates alone.
    event
        The codes of the event in a column of causes.
    alive
        The codes of survivors. Only the other rows can then have been blank.
    unknown
        The codes of an unknown cause.
    censored
        All the other codes, so that any further one is refused.
    eligible
        A yes/no column marking the rows whose status could have been blank.
    strata
        Columns within which censoring is unrelated to the covariates; they imply km.
    knots
        The number of interior knots in each curve, or their positions; chosen from the data unless given.
    knots_at
        The positions of the knots, for when a single whole number would be read as how many.
    status_model
        The logistic model of the status. auto is flexible, or rich if the errors' spread varies.
    status_penalty
        That model's ridge penalty; 0 gives maximum likelihood.
    weights
        A column of frequencies.
    cluster
        A column that groups dependent rows.
    confidence
        The level of all intervals and bands.
    """
    from cohortkit.quantile import fit_quantile

    if knots and knots_at:
        raise InputError("Give --knots or --knots-at, not both.")
    result = fit_quantile(
        formula,
        reading.table(file),
        levels=_count_or_values(list(levels)),
        method=method,
        censoring=censoring,
        horizon=_horizon(horizon),
        bootstrap=bootstrap,
        event=event,
        alive=alive,
        unknown=unknown,
        censored=censored,
        eligible=eligible,
        strata=strata,
        knots=_count_or_values(knots) if knots else knots_at,
        status_model=status_model,
        status_penalty=status_penalty,
        weights=weights,
        cluster=cluster,
        confidence=confidence,
        **computing.keywords(),
    )
    return result, result.further_tables()


def _count_or_values(values: list[float]) -> int | list[float]:
    return int(values[0]) if len(values) == 1 and float(values[0]).is_integer() else values


def _horizon(text: str) -> Literal["auto"] | float | None:
    if text.lower() in ("none", "off"):
        return None
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise InputError(f"--horizon must be auto, none or a number, not {text!r}.") from None


def simulate(
    *,
    n: int = 400,
    errors: QuantileErrors = "normal",
    censored: float = 0.2,
    blank: float = 0.2,
    follow_up: QuantileFollowUp = "independent",
    seed: int = 0,
    output: Output,
) -> Any:
    """Simulate log time = 1.5 z1 + z2 + sin(2 pi u) x + error, censored, with some statuses blank.

    Example: cohortkit simulate quantile --n 1000 --blank 0.4 --out simulated

    Parameters
    ----------
    n
        The number of people.
    errors
        Normal, or Student's t with 5 degrees of freedom.
    censored
        The share who drop out before the event.
    blank
        The share of blank statuses.
    follow_up
        Drop-out alone; with a common end; faster when z1 is 1; or with an end that z2 fixes.
    seed
        The random seed.
    """
    from cohortkit.quantile import simulate

    data = simulate(n, errors=errors, censored=censored, blank=blank, follow_up=follow_up, seed=seed)
    return {"data": data}, 'Fit data.csv with "Surv(log(time), status) ~ z1 + z2 + vc(x, by=u)".'


def study(*, runs: int = 200, computing: Computing = Computing(), output: Output) -> Any:
    """Compare complete case, calibration and imputation in 36 simulated designs.

    Example: cohortkit study quantile --out study

    Parameters
    ----------
    runs
        Simulated data sets in each design.
    """
    from cohortkit.quantile import study

    return study(runs, **computing.keywords())
