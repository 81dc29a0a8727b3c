"""What every result shares: its record, its standard tables, saving and loading."""

from cohortkit.results._frames import beside_input, normal_multiplier, ratios, subject_table, wald_table
from cohortkit.results._record import Notes, Record
from cohortkit.results._result import Result
from cohortkit.results._saving import Saved, read_saved, write_saved

__all__ = [
    "Notes",
    "Record",
    "Result",
    "Saved",
    "beside_input",
    "normal_multiplier",
    "ratios",
    "read_saved",
    "subject_table",
    "wald_table",
    "write_saved",
]
