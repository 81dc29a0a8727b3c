"""The innermost intervals, on which a step baseline may rise, and where each row lies among them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cohortkit.compute import Bools, Floats, Ints, kernel
from cohortkit.hazard._intervals import Intervals

OPEN = -1
"""The upper node of a row that has no upper limit."""

_EVEN_STARTS = 20
_Keys: TypeAlias = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True)
class Spans:
    """Rows as nodes. Node k lies after the first k intervals; the event falls between nodes `a` and `b`."""

    a: Ints
    b: Ints
    entry: Ints
    weights: Floats
    n_nodes: int


@dataclass(frozen=True)
class Support:
    """Intervals (lower, upper] as (2, count) arrays, by the kind of rise in the cumulative hazard."""

    finite: Floats
    infinite: Floats
    n_innermost: int


def find_support(rows: Intervals, *, restarts: bool) -> tuple[Support, Spans]:
    """Find the innermost intervals, and set aside those whose hazard is zero or infinite at the maximum.

    `restarts` says whether the hazard may be infinite before later entries. That holds for hazard models,
    where it leaves later rows untouched, and not for proportional odds.
    """
    n = len(rows)
    # Entry times count as right ends: the baseline gains by rising just before somebody enters.
    closers = np.concatenate([rows.right, rows.entry]) if rows.truncated else rows.right
    # Non-negative floats sort as their bits do. The spare bit puts exact left ends before right ends at the
    # same time, and other left ends after them.
    left_keys = (rows.left.view(np.uint64) << np.uint64(1)) | ~rows.exact
    closer_keys = closers.view(np.uint64) << np.uint64(1)
    a, closed, ends = _sweep(
        rows.left, left_keys, np.argsort(left_keys), closers, closer_keys, np.argsort(closer_keys)
    )
    m = ends.shape[1]
    entry = closed[n:] if rows.truncated else np.zeros(n, dtype=np.int64)
    b = np.where(rows.event, closed[:n], a)

    unwatched = _overlaps(entry, a, m) == 0
    if not restarts:
        unwatched[: a.max()] = False
    infinite = unwatched & (_overlaps(a, b, m) > 0)
    passed = _running_count(infinite)
    b = np.where(passed[b] > passed[a], a, b)
    finite = _overlaps(a, b, m) > 0
    node = _running_count(finite)
    spans = Spans(node[a], np.where(b > a, node[b], OPEN), node[entry], rows.weights, int(node[-1]) + 1)
    return Support(ends[:, finite], ends[:, infinite], m), spans


def merge_equal(spans: Spans) -> Spans:
    """One weighted row for each distinct pair of nodes. For rows without covariates or late entry."""
    a, b, weights = _merge_pairs(spans.a, spans.b, spans.weights, spans.n_nodes)
    return Spans(a, b, np.zeros_like(a), weights, spans.n_nodes)


def starting_hazard(spans: Spans) -> Floats:
    """Cumulative hazards at the nodes: equal mass on a few intervals that meet every row, then EM."""
    m = spans.n_nodes - 1
    closed = np.flatnonzero(spans.b != OPEN)
    a, b, weights = spans.a[closed], spans.b[closed], spans.weights[closed]
    mass = _meet_every_row(a, b, m)
    mass[:: max(m // _EVEN_STARTS, 1)] = 1.0
    below = _running_count(mass > 0)
    share = weights / (below[b] - below[a])
    cover = np.maximum(_overlaps(a, b, m, share), share.min(initial=np.inf))
    events = mass * cover
    still_to_come = _overlaps(a, b, m, share * below[b]) - below[1:] * cover
    survivors = _overlaps(spans.entry, spans.a, m, spans.weights) + still_to_come
    return np.concatenate([[0.0], np.cumsum(np.log1p(events / np.maximum(survivors, 0.01 * cover)))])


def _overlaps(first: Ints, last: Ints, m: int, weights: Floats | None = None) -> Floats:
    """For each interval, the weight of the rows that run over it from node `first` to node `last`."""
    change = np.bincount(first, weights, m + 1) - np.bincount(last, weights, m + 1)
    return np.cumsum(change[:m], dtype=float)


def _running_count(flags: Bools) -> Ints:
    return np.concatenate([[0], np.cumsum(flags)])


@kernel
def _sweep(
    left: Floats, left_keys: _Keys, left_order: Ints, closers: Floats, closer_keys: _Keys, closer_order: Ints
) -> tuple[Ints, Ints, Floats]:
    """Merge the sorted ends. A left end directly followed by a closing end bounds an interval."""
    n = len(left)
    left_node, closer_node = np.empty(n, np.int64), np.empty(len(closers), np.int64)
    ends = np.empty((2, n))
    m = passed = 0
    for closer in closer_order:
        before = passed
        while passed < n and left_keys[left_order[passed]] <= closer_keys[closer]:
            left_node[left_order[passed]] = m
            passed += 1
        if passed > before:
            ends[0, m], ends[1, m] = left[left_order[passed - 1]], closers[closer]
            m += 1
        closer_node[closer] = m
    return left_node, closer_node, ends[:, :m]


@kernel
def _merge_pairs(a: Ints, b: Ints, weights: Floats, n_nodes: int) -> tuple[Ints, Ints, Floats]:
    n = len(a)
    # Chain the rows that share a lower node; `slot` remembers where each upper node was last written.
    head, following, slot = (
        np.empty(n_nodes, np.int64),
        np.empty(n, np.int64),
        np.empty(n_nodes + 1, np.int64),
    )
    head[:] = -1
    slot[:] = -1
    for i in range(n):
        following[i], head[a[i]] = head[a[i]], i
    merged_a, merged_b, merged_weights = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    count = 0
    for node in range(n_nodes):
        first, i = count, head[node]
        while i >= 0:
            if slot[b[i] + 1] < first:
                slot[b[i] + 1] = count
                merged_a[count], merged_b[count], merged_weights[count] = node, b[i], 0.0
                count += 1
            merged_weights[slot[b[i] + 1]] += weights[i]
            i = following[i]
    return merged_a[:count], merged_b[:count], merged_weights[:count]


@kernel
def _meet_every_row(a: Ints, b: Ints, m: int) -> Floats:
    """Mark the fewest intervals such that each row covers one."""
    latest_start = np.empty(m + 1, np.int64)
    latest_start[:] = -1
    for i in range(len(a)):
        if a[i] > latest_start[b[i]]:
            latest_start[b[i]] = a[i]
    chosen, last = np.empty(m), -1
    for k in range(m):
        if latest_start[k + 1] > last:
            last = k
        chosen[k] = last == k
    return chosen
