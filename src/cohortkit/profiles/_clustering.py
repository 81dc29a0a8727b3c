"""Classical clustering of the same rows, and agreement between partitions."""

from contextlib import suppress
from functools import partial

import numpy as np

from cohortkit.compute import Floats, Ints, forked_map

METHODS = ("average linkage", "Ward", "k-means")
_ROWS_WORTH_A_PROCESS = 2000


def linkage_trees(points: Floats) -> dict[str, Floats]:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist

    distances = pdist(points)
    link, methods = partial(linkage, distances), ["average", "ward"]
    trees = forked_map(link, methods) if len(points) > _ROWS_WORTH_A_PROCESS else map(link, methods)
    return dict(zip(METHODS[:2], trees, strict=True))


def partitions(
    points: Floats, trees: dict[str, Floats], groups: int, generator: np.random.Generator
) -> dict[str, Ints]:
    """Each row's cluster under each of `METHODS`, counted from 0, by Euclidean distance."""
    cuts = {method: _cut(tree, groups) for method, tree in trees.items()}
    return cuts | {"k-means": _k_means(points, groups, generator)}


def _cut(merges: Floats, groups: int) -> Ints:
    """Undoing the last merges gives exactly `groups` clusters even where heights tie."""
    rows, tree = len(merges) + 1, merges[:, :2].astype(np.int64)
    top = np.arange(2 * rows - 1)
    for merge in range(rows - groups - 1, -1, -1):
        top[tree[merge]] = top[rows + merge]
    return np.unique(top[:rows], return_inverse=True)[1]


def _k_means(points: Floats, groups: int, generator: np.random.Generator) -> Ints:
    """The best of ten k-means++ starts. SciPy's loads a second faster than scikit-learn's."""
    from scipy.cluster.vq import ClusterError, kmeans2

    groups = min(groups, len(np.unique(points, axis=0)))
    best, least = np.zeros(len(points), dtype=np.int64), np.inf
    for _ in range(10):
        with suppress(ClusterError):
            centres, labels = kmeans2(points, groups, 50, minit="++", missing="raise", seed=generator)
            if (scatter := np.sum((points - centres[labels]) ** 2)) < least:
                best, least = labels.astype(np.int64), scatter
    return best


def cross_table(first: Ints, second: Ints) -> Floats:
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1.0)
    return table


def misclassification(truth: Ints, labels: Ints) -> float:
    """The share that is wrong under the best one-to-one matching of labels."""
    from scipy.optimize import linear_sum_assignment

    table = cross_table(truth, labels)
    return float(1 - table[linear_sum_assignment(table, maximize=True)].sum() / len(truth))


def relabel(reference: Ints, labels: Ints, groups: int) -> Ints:
    """Renumber clusters to agree with `reference` as far as possible."""
    from scipy.optimize import linear_sum_assignment

    table = cross_table(labels, reference)
    table = np.pad(table, [(0, groups - side) for side in table.shape])
    return np.asarray(linear_sum_assignment(table, maximize=True)[1][labels])


def adjusted_rand(first: Ints, second: Ints) -> float:
    """Hubert and Arabie's index: 1 for the same partition, and about 0 for unrelated ones."""
    table = cross_table(first, second)
    both, rows, columns = (
        np.sum(counts * (counts - 1)) for counts in (table, table.sum(axis=1), table.sum(axis=0))
    )
    chance = rows * columns / max(len(first) * (len(first) - 1), 1)
    most = (rows + columns) / 2
    return float((both - chance) / (most - chance)) if most > chance else 1.0
