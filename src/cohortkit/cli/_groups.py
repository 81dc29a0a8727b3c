"""The commands with subcommands. Loaded on use, because the clock's options import its estimators."""

from cyclopts import App

from cohortkit.cli import clock as clock_models
from cohortkit.cli import clock_studies, clock_tools, hazard, profiles, quantile

clock = App(name="clock", help_epilogue="Example: cohortkit clock fit betas.csv.gz samples.csv --out clock")
clock.command(clock_tools.import_, name="import")
clock.command(clock_models.fit)
clock.command(clock_models.predict)
clock.command(clock_studies.compare)

simulate = App(name="simulate", help_epilogue="Example: cohortkit simulate hazard --out data")
simulate.command(quantile.simulate, name="quantile")
simulate.command(hazard.simulate, name="hazard")
simulate.command(profiles.simulate, name="profiles")
simulate.command(clock_tools.simulate, name="clock")

study = App(name="study", help_epilogue="Example: cohortkit study hazard --out study")
study.command(quantile.study, name="quantile")
study.command(hazard.study, name="hazard")
study.command(profiles.study, name="profiles")
study.command(clock_studies.study, name="clock")
