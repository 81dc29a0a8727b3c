"""Shuffled folds, balanced on age and disease, that keep each donor's samples together."""

import numpy as np
import pandas as pd

from cohortkit.compute import Floats, Ints
from cohortkit.errors import InputError


def codes(labels: np.ndarray | None, size: int) -> Ints:
    """Labels as integers from 0, in order of appearance. Each blank is a group of its own."""
    numbers = np.full(size, -1) if labels is None else pd.factorize(labels)[0]
    blank = numbers < 0
    numbers[blank] = numbers.max(initial=-1) + 1 + np.arange(blank.sum())
    return np.asarray(numbers, dtype=np.int64)


def make_folds(
    ages: Floats,
    count: int,
    rng: np.random.Generator,
    *,
    groups: Ints | None = None,
    strata: Ints | None = None,
) -> Ints:
    """A fold from 0 for each sample.

    Groups are lined up by stratum and age, and each run of `count` neighbours is dealt out at random,
    the largest group going to the smallest fold.
    """
    groups = np.arange(len(ages)) if groups is None else groups
    _, first, members, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if len(first) < count:
        raise InputError(f"{count} folds need at least {count} donors, but there are {len(first)}.")
    levels = np.zeros(len(first)) if strata is None else strata[first]
    order = np.lexsort((rng.random(len(first)), ages[first], levels))
    assigned, filled = np.empty(len(first), np.int64), np.zeros(count)
    for start in range(0, len(order), count):
        run = rng.permutation(order[start : start + count])
        run = run[np.argsort(-sizes[run], kind="stable")]
        emptiest = np.lexsort((rng.random(count), filled))[: len(run)]
        assigned[run] = emptiest
        filled[emptiest] += sizes[run]
    return assigned[members]
