"""``cohortkit demo``."""

import shlex
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

from cohortkit.cli.options import Computing, Output
from cohortkit.text import Text

# Each step reads the subjects.csv of the one before it.
_STEPS = (
    (
        "clock",
        Text("1. How old is each body?"),
        Text("A methylation clock gives each person an age acceleration."),
        "clock fit data/betas.csv.gz data/samples.csv",
    ),
    (
        "profiles",
        Text("2. What types of people are there?"),
        Text("Latent profiles of that acceleration, with grip strength, gait speed and inflammation."),
        "profiles clock/subjects.csv acceleration grip_kg gait_m_s log_crp",
    ),
    (
        "hazard",
        Text("3. When does illness begin?"),
        Text("The hazard of an onset that is seen only at visits, by assigned profile."),
        'hazard profiles/subjects.csv "Interval(last_well, first_ill) ~ C(profile) + sex"',
    ),
    (
        "quantile",
        Text("4. Who lives longer?"),
        Text("Quantiles of survival, where 15% of the vital statuses are unknown."),
        'quantile hazard/subjects.csv "Surv(log(years), died) ~ acceleration + age + vc(smoker, by=age)"',
    ),
    (
        "hazard-of-profiles",
        Text("Step 3 again, allowing for misclassification"),
        Text("A Weibull model that carries the uncertainty of the profiles. The true hazard ratio is 3."),
        'hazard profiles/subjects.csv "Interval(last_well, first_ill) ~ profile + sex" '
        "--model weibull --profiles profiles/model.npz",
    ),
)


_USUAL_OUTPUT = Output(out=Path("cohortkit-demo"))


def demo(*, computing: Computing = Computing(), output: Output = _USUAL_OUTPUT) -> Callable[[Path], None]:
    """Run all four analyses on one simulated cohort, and write a page that links their reports.

    Example: cohortkit demo --out demo
    """
    return partial(_write_demo, computing, output)


def _write_demo(computing: Computing, output: Output, folder: Path) -> None:
    from cohortkit._demo_cohort import simulate_cohort
    from cohortkit.cli._invocation import Invocation
    from cohortkit.report import index_page
    from cohortkit.tables import write_csv

    cohort = simulate_cohort(computing.seed)
    (data := folder / "data").mkdir()
    cohort.betas.to_csv(data / "betas.csv.gz", compression={"method": "gzip", "compresslevel": 1, "mtime": 0})
    write_csv(cohort.samples, data / "samples.csv")
    write_csv(cohort.truth, data / "truth.csv")
    options = computing.keywords() | {"language": output.language}
    shared = [f"--{name}={value}" for name, value in options.items() if value is not None]
    with chdir(folder):
        for name, _, _, command in _STEPS:
            Invocation.parse([*shlex.split(command), "--out", name, *shared]).execute()
    page = index_page(
        Text("One simulated cohort, four questions"),
        Text(
            "All {n:,} people here are simulated: the data and the truth behind them are in the folder data. "
            "Each step reads the subjects.csv of the step before it.",
            n=len(cohort.samples),
        ),
        [
            (f"{name}/report.html", heading, about, f"cohortkit {command} --out {name}")
            for name, heading, about, command in _STEPS
        ],
    )
    (folder / "index.html").write_text(page, encoding="utf-8")
