"""cohortkit hazard and cohortkit pool, and the hazard simulator and study."""

from pathlib import Path
from typing import Annotated, Any

from cohortkit.choices import HazardModelName, HazardTruth, HazardVisits
from cohortkit.cli.options import Computing, Flag, Output, Several
from cohortkit.cli.reading import Reading
from cohortkit.errors import InputError

Words = Annotated[list[str] | None, Several]


def hazard(
    file: Path,
    formula: str,
    /,
    *,
    model: HazardModelName = "network",
    entry: str | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    event: Words = None,
    censored: Words = None,
    members: int = 10,
    at: float | None = None,
    bootstrap: int = 0,
    start: float = 0.0,
    profiles: Path | None = None,
    compare: Annotated[list[HazardModelName] | None, Several] = None,
    time_unit: str | None = None,
    confidence: float = 0.95,
    by: str | None = None,
    standardise: str | None = None,
    values: Words = None,
    times: Annotated[list[float] | None, Several] = None,
    extrapolate: Flag = False,
    imputations: int = 0,
    reading: Reading = Reading(),
    computing: Computing = Computing(),
    output: Output,
) -> tuple[Any, ...]:
    """Estimate hazard and survival curves from events that are seen only at visits.

    Example: cohortkit hazard visits.csv "Interval(left, right) ~ age + sex" --out hazard

    Parameters
    ----------
    file
        The data file.
    formula
        Its outcome is Interval(left, right), Surv(time, status) or CurrentStatus(time, status).
    model
        The smooth network suits most data; cox gives one hazard ratio for each term.
    entry
        A column of late entry times.
    weights
        A column of frequencies.
    cluster
        A column that groups dependent rows.
    event
        The status codes that mean the event.
    censored
        The status codes that mean no event.
    members
        How many networks are averaged; for imputed-network, how many imputations.
    at
        The time by which risks are compared; by default the median follow-up.
    bootstrap
        Refits that give the uncertainty: 40 for a network, 500 for coefficients.
    start
        For turnbull, cox and proportional-odds: condition on no event by this time.
    profiles
        The model.npz of a profile analysis, to allow for errors in the column profile.
    compare
        Other models to score against this one by cross-validation.
    time_unit
        The unit of time, for the figures.
    confidence
        The level of intervals and bands.
    by
        Give curves, quantiles and peaks for the observed subgroups of this column, and figures in groups/.
    standardise
        Give them with this variable set for everybody.
    values
        The cut points for --by, or the values for --standardise.
    times
        The times in curves.csv, hazard_ratios.csv and risk_ratios.csv.
    extrapolate
        Let curves and quantiles run past the end of follow-up.
    imputations
        Write this many completed data sets to imputed.csv.
    """
    from cohortkit.hazard import fit_hazard
    from cohortkit.hazard._exports import curve_tables, group_report
    from cohortkit.report import write_every_format

    if by and standardise:
        raise InputError("Give --by or --standardise, not both.")
    if values and not (by or standardise):
        raise InputError("--values needs --by or --standardise, to name their column.")
    result = fit_hazard(
        formula,
        reading.table(file),
        model=model,
        entry=entry,
        weights=weights,
        cluster=cluster,
        event=event,
        censored=censored,
        members=members,
        at=at,
        bootstrap=bootstrap,
        start=start,
        profiles=profiles,
        compare=compare or (),
        time_unit=time_unit,
        confidence=confidence,
        **computing.keywords(),
    )
    observed, fixed = ({name: values} if name and values else name for name in (by, standardise))
    tables = curve_tables(result, observed, fixed, times, extrapolate)
    tables |= {"imputed": result.impute(imputations)} if imputations else {}

    def write_groups(folder: Path) -> None:
        if by or standardise:
            (folder / "groups").mkdir()
            write_every_format(group_report(result, observed, fixed), folder / "groups")

    return result, tables, write_groups


def pool(file: Path, /, *, confidence: float = 0.95, reading: Reading = Reading(), output: Output) -> Any:
    """Combine the analyses of imputed data sets by Rubin's rules.

    Example: cohortkit pool estimates.csv --out pooled

    Parameters
    ----------
    file
        A row for each term and imputation, with the columns term, estimate and std_error.
    confidence
        The level of the intervals.
    """
    from cohortkit import hazard
    from cohortkit.report import Document, Section, Table
    from cohortkit.text import Text

    pooled = hazard.pool(reading.table(file), confidence=confidence)
    headers = {
        "df": Text("df"),
        "missing_information": Text("Missing information"),
        "imputations": Text("Imputations"),
    }
    table = Table("terms", Text("Estimates pooled by Rubin's rules."), pooled, headers, confidence=confidence)
    return Document(Text("Multiple imputation"), [Section(Text("Estimates"), [table])])


def simulate(
    *,
    n: int = 1000,
    truth: HazardTruth = "peaks",
    visits: HazardVisits = "wide",
    late_entry: Flag = False,
    seed: int = 0,
    output: Output,
) -> Any:
    """Simulate a cohort whose events are seen only at visits.

    Example: cohortkit simulate hazard --n 1000 --out simulated

    Parameters
    ----------
    n
        The number of people.
    truth
        The shape of the hazard.
    visits
        About 1.5 or 0.3 time units apart, or one for each person.
    late_entry
        Let most people enter after time 0.
    seed
        The random seed.
    """
    from cohortkit import hazard

    return {"data": hazard.simulate(n, truth=truth, visits=visits, late_entry=late_entry, seed=seed)}


def study(*, runs: int = 20, computing: Computing = Computing(), output: Output) -> Any:
    """Compare the hazard models' errors, and measure the bands' coverage, on simulated data.

    Example: cohortkit study hazard --runs 20 --out study

    Parameters
    ----------
    runs
        Data sets for each of the 14 designs.
    """
    from cohortkit import hazard

    return hazard.study(runs, **computing.keywords())
