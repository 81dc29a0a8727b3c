"""The chosen profiles beside classical clusterings of the same rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Floats, Ints, stream
from cohortkit.profiles import _clustering
from cohortkit.profiles._auxiliary import Assignment
from cohortkit.profiles._search import CLUSTERING_STREAM

PROFILES = "profiles"


@dataclass(frozen=True)
class Points:
    rows: Ints  # positions among the rows used; a frequency weight repeats its row
    coordinates: Floats
    sampled: bool


def points(assignment: Assignment, seed: int, standardise: bool) -> Points:
    """A missing number takes its indicator's mean, and a category is a 0/1 column."""
    data, unequal = assignment.subjects.data, assignment.subjects.sampling.unequal
    ends = np.cumsum(np.ones(data.rows) if unequal else np.rint(data.weights)).astype(np.int64)
    people, most = int(ends[-1]), _clustering.MOST_LINKED_ROWS
    chosen = (
        np.arange(people)
        if people <= most
        else stream(seed, CLUSTERING_STREAM).choice(people, most, replace=False)
    )
    rows = np.searchsorted(ends, np.sort(chosen), side="right")
    data = data.take(rows)
    values = data.values if standardise else data.values * assignment.model.measurement.scales[:, None]
    return Points(rows, np.ascontiguousarray(np.vstack([values, data.dummies()]).T), people > most)


def partitions(assignment: Assignment, cloud: Points, seed: int) -> Iterator[tuple[str, Ints]]:
    """Each method's labels, numbered to agree with the profiles as far as they can."""
    assigned, classes = assignment.assigned[cloud.rows], assignment.model.fit.classes
    yield PROFILES, assigned
    for method in _clustering.METHODS:
        labels = _clustering.partition(cloud.coordinates, method, classes, stream(seed, CLUSTERING_STREAM, 1))
        yield method, _clustering.relabel(assigned, labels, classes)


def agreement_table(assignment: Assignment, seed: int, truth: str | None, standardise: bool) -> pd.DataFrame:
    cloud, subjects, rows = points(assignment, seed, standardise), assignment.subjects, []
    assigned = assignment.assigned[cloud.rows]
    known = (
        None if truth is None else tables.categories(subjects.frame, truth).codes[subjects.used][cloud.rows]
    )
    for method, labels in partitions(assignment, cloud, seed):
        sizes = np.bincount(labels, minlength=assignment.model.fit.classes)
        row = {
            "method": method,
            "n": len(labels),
            "sampled": cloud.sampled,
            "sizes": " / ".join(map(str, sizes)),
            "agreement": np.mean(labels == assigned),
            "adjusted_rand": _clustering.adjusted_rand(assigned, labels),
        }
        if known is not None and (labelled := known >= 0).any():
            row["misclassification"] = _clustering.misclassification(known[labelled], labels[labelled])
            row["adjusted_rand_truth"] = _clustering.adjusted_rand(known[labelled], labels[labelled])
        rows.append(row)
    return pd.DataFrame(rows)
