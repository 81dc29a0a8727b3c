"""The command line: arguments in, files out. Heavy imports wait until a command runs."""

from cohortkit.cli._process import main, run

__all__ = ["main", "run"]
