"""The chosen profiles beside classical clusterings of the same rows."""

from functools import cached_property

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Floats, Ints, stream
from cohortkit.profiles import _clustering
from cohortkit.profiles._auxiliary import Assignment
from cohortkit.profiles._search import CLUSTERING_STREAM

PROFILES = "profiles"
MOST_LINKED_ROWS = 5_000


class Comparison:
    """The subjects as points. A missing number takes its indicator's mean, and a category is a 0/1 column."""

    def __init__(self, assignment: Assignment, seed: int, standardise: bool) -> None:
        self._assignment, self._seed = assignment, seed
        data, unequal = assignment.cohort.data, assignment.cohort.sampling.unequal
        # A frequency weight repeats its row.
        ends = np.cumsum(np.ones(data.rows) if unequal else np.rint(data.weights)).astype(np.int64)
        people = int(ends[-1])
        self._sampled = people > MOST_LINKED_ROWS
        chosen = stream(seed, CLUSTERING_STREAM).choice(people, min(people, MOST_LINKED_ROWS), replace=False)
        self._rows = np.searchsorted(ends, np.sort(chosen), side="right")
        data = data.take(self._rows)
        values = data.values if standardise else data.values * assignment.model.measurement.scales[:, None]
        self._points = np.ascontiguousarray(np.vstack([values, data.dummies()]).T)

    @cached_property
    def trees(self) -> dict[str, Floats]:
        return _clustering.linkage_trees(self._points)

    @cached_property
    def _partitions(self) -> dict[str, Ints]:
        """Each method's labels, numbered to agree with the profiles as far as they can."""
        assigned, classes = self._assignment.assigned[self._rows], self._assignment.model.fit.classes
        found = _clustering.partitions(
            self._points, self.trees, classes, stream(self._seed, CLUSTERING_STREAM, 1)
        )
        matched = {method: _clustering.relabel(assigned, labels, classes) for method, labels in found.items()}
        return {PROFILES: assigned, **matched}

    def clusters(self) -> pd.DataFrame:
        labels = np.array(self._assignment.model.labels)
        columns = {method: labels[found] for method, found in self._partitions.items()}
        return pd.DataFrame({"row": np.flatnonzero(self._assignment.cohort.used)[self._rows], **columns})

    def agreement(self, truth: str | None) -> pd.DataFrame:
        cohort, assigned, rows = self._assignment.cohort, self._partitions[PROFILES], []
        known = tables.categories(cohort.frame, truth).codes[cohort.used][self._rows] if truth else None
        for method, labels in self._partitions.items():
            sizes = np.bincount(labels, minlength=self._assignment.model.fit.classes)
            row = {
                "method": method,
                "n": len(labels),
                "sampled": self._sampled,
                "sizes": " / ".join(map(str, sizes)),
                "agreement": np.mean(labels == assigned),
                "adjusted_rand": _clustering.adjusted_rand(assigned, labels),
            }
            if known is not None and (labelled := known >= 0).any():
                row["misclassification"] = _clustering.misclassification(known[labelled], labels[labelled])
                row["adjusted_rand_truth"] = _clustering.adjusted_rand(known[labelled], labels[labelled])
            rows.append(row)
        return pd.DataFrame(rows)
