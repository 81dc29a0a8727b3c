"""The E step on one block of rows. Every inner loop runs over rows, without branches, and vectorises."""

import numpy as np

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.compute.vector import exp, log
from cohortkit.profiles._layout import LANES, UNROLL

WEIGHT, PEAK, TOTAL = range(3)


@kernel(fast=True, allocates=False, inner=True)
def load_block(
    columns: Floats, weights: Floats, entries: Ints, start: int, stop: int, features: Floats, rows: Floats
) -> int:
    """Copy rows into `features`, with the products that `entries` lists; gives the padded length."""
    size = stop - start
    padded = (size + LANES - 1) // LANES * LANES
    first = np.uint64(start)  # unsigned indices need no test for wrapping around
    for i in range(size):
        rows[WEIGHT, i] = weights[first + np.uint64(i)]
    for i in range(padded - size):
        rows[WEIGHT, np.uint64(size + i)] = 0.0
    stored = columns.shape[0]
    for f in range(stored):
        for i in range(size):
            features[f, i] = columns[f, first + np.uint64(i)]
    for e in range(entries.shape[0]):
        a, b = entries[e, 0], entries[e, 1]
        for i in range(size):
            features[stored + e, i] = features[a, i] * features[b, i]
    return padded


@kernel(fast=True, allocates=False, inner=True)
def log_terms(features: Floats, active: int, size: int, coefficients: Floats, terms: Floats) -> None:
    for k in range(terms.shape[0]):
        constant = coefficients[k, 0]
        for i in range(size):
            terms[k, i] = constant
    for f in range(0, active, UNROLL):
        for k in range(terms.shape[0]):
            a, b = coefficients[k, f + 1], coefficients[k, f + 2]
            c, d = coefficients[k, f + 3], coefficients[k, f + 4]
            for i in range(size):
                terms[k, i] += (
                    a * features[f, i]
                    + b * features[f + 1, i]
                    + c * features[f + 2, i]
                    + d * features[f + 3, i]
                )


@kernel(fast=True, allocates=False, inner=True)
def normalise(terms: Floats, rows: Floats, size: int, moments: Floats) -> float:
    """Turn log terms into weight times posterior, add up the class sizes, and give the log-likelihood."""
    classes = terms.shape[0]
    for i in range(size):
        rows[PEAK, i] = terms[0, i]
        rows[TOTAL, i] = 0.0
    for k in range(1, classes):
        for i in range(size):
            term, peak = terms[k, i], rows[PEAK, i]
            rows[PEAK, i] = term if term > peak else peak
    for k in range(classes):
        for i in range(size):
            gap = terms[k, i] - rows[PEAK, i]
            term = exp(gap if gap > -200.0 else -200.0)  # the clamp keeps subnormal numbers out of the sums
            terms[k, i] = term
            rows[TOTAL, i] += term
    log_likelihood = 0.0
    for i in range(size):
        log_likelihood += rows[WEIGHT, i] * (rows[PEAK, i] + log(rows[TOTAL, i]))
        rows[TOTAL, i] = rows[WEIGHT, i] / rows[TOTAL, i]
    for k in range(classes):
        class_size = 0.0
        for i in range(size):
            share = terms[k, i] * rows[TOTAL, i]
            terms[k, i] = share
            class_size += share
        moments[k, 0] += class_size
    return log_likelihood


@kernel(fast=True, allocates=False, inner=True)
def add_moments(features: Floats, active: int, size: int, shares: Floats, moments: Floats) -> None:
    for f in range(0, active, UNROLL):
        for k in range(shares.shape[0]):
            a = b = c = d = 0.0
            for i in range(size):
                share = shares[k, i]
                a += share * features[f, i]
                b += share * features[f + 1, i]
                c += share * features[f + 2, i]
                d += share * features[f + 3, i]
            moments[k, f + 1] += a
            moments[k, f + 2] += b
            moments[k, f + 3] += c
            moments[k, f + 4] += d


@kernel(fast=True, allocates=False, inner=True)
def tabulate(shares: Floats, rows: Floats, size: int, table: Floats, assigned: Floats) -> float:
    """Add a block to the table of true by modal class and to the modal counts; gives its entropy."""
    classes = shares.shape[0]
    entropy = 0.0
    for k in range(classes):
        for i in range(size):
            entropy -= shares[k, i] * log((shares[k, i] + 1e-300) / (rows[WEIGHT, i] + 1e-300))
    for i in range(size):
        modal, largest = 0, shares[0, i]
        for k in range(1, classes):
            modal = k if shares[k, i] > largest else modal
            largest = max(largest, shares[k, i])
        assigned[modal] += rows[WEIGHT, i]
        for k in range(classes):
            table[k, modal] += shares[k, i]
    return entropy
