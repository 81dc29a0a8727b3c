"""The table of commands."""

from cyclopts import App

import cohortkit


def build_app() -> App:
    app = App(
        name="cohortkit",
        version=cohortkit.__version__,
        help="Estimates for what a cohort study did not observe.\n\nExample: cohortkit demo",
        help_format="plaintext",
    )
    clock = App(name="clock", help="Biological age and disease risk from DNA methylation.")
    simulate = App(name="simulate", help="Write simulated data with known truth.")
    study = App(name="study", help="Run an analysis's simulation study.")
    for group in (clock, simulate, study):
        app.command(group)
    for name in ("quantile", "hazard", "profiles"):
        app.command(f"cohortkit.cli.{name}:{name}", name=name)
        simulate.command(f"cohortkit.cli.{name}:simulate", name=name)
        study.command(f"cohortkit.cli.{name}:study", name=name)
    clock.command("cohortkit.cli.clock:fit", name="fit")
    clock.command("cohortkit.cli.clock:predict", name="predict")
    clock.command("cohortkit.cli.clock_tools:import_", name="import")
    clock.command("cohortkit.cli.clock_studies:compare", name="compare")
    simulate.command("cohortkit.cli.clock_tools:simulate", name="clock")
    study.command("cohortkit.cli.clock_studies:study", name="clock")
    app.command("cohortkit.cli.predict:predict", name="predict")
    app.command("cohortkit.cli.demo:demo", name="demo")
    app.command("cohortkit.cli.rerun:rerun", name="rerun")
    app.register_install_completion_command()
    return app
