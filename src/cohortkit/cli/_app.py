"""The table of commands."""

from cyclopts import App

import cohortkit
from cohortkit.cli import demo, hazard, predict, profiles, quantile, rerun

_GROUPS = {
    "clock": "Biological age and disease risk from DNA methylation.",
    "simulate": "Write simulated data with known truth.",
    "study": "Run an analysis's simulation study.",
}

app = App(
    name="cohortkit",
    version=cohortkit.__version__,
    help="Estimates for what a cohort study did not observe.\n\nExample: cohortkit demo",
    help_format="plaintext",
)
_ANALYSES = (quantile.quantile, hazard.hazard, profiles.profiles)
for command in (*_ANALYSES, demo.demo, predict.predict, hazard.pool, rerun.rerun):
    app.command(command)
for name, about in _GROUPS.items():
    app.command(f"cohortkit.cli._groups:{name}", name=name, help=about)
app.register_install_completion_command()
