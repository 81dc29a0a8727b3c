"""What a profile model tells another analysis about the errors in its assignments."""

from dataclasses import dataclass

from cohortkit.compute import Floats


@dataclass(frozen=True)
class Classification:
    """The profiles of a fitted model, and how often each is taken for another.

    Attributes
    ----------
    names
        Each profile as the `profile` column of `augment()` writes it.
    proportions
        Each profile's share of the population.
    errors
        `errors[k, a]` is the chance that a member of profile k is assigned to profile a. Rows sum to 1.
    """

    names: tuple[str, ...]
    proportions: Floats
    errors: Floats
