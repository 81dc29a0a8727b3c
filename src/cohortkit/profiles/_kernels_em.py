"""One EM step, and accelerated runs of them. `_layout` describes the arrays."""

import math

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.profiles._kernels_matrix import fill_in_moments, fill_symmetric, scoring_step, sweep
from cohortkit.profiles._kernels_rows import add_moments, load_block, log_terms, normalise, tabulate
from cohortkit.profiles._layout import (
    BLOCK,
    COLLAPSED,
    CONVERGED,
    PROBABILITY_FLOOR,
    RUNNING,
    TOO_SMALL,
    VARIANCE_FLOOR,
    Runs,
    Sample,
    Workspace,
)

LOG_2PI = math.log(2 * math.pi)
EMPTY = 1e-10  # a weighted count under this estimates nothing
LONGEST_STEP = 4.0**7


@kernel(inline=True)
def _set_coefficients(sample: Sample, work: Workspace, theta: Floats, pattern: int) -> None:
    """Write each class's log term as a linear function of the features; NaN if `theta` is invalid."""
    continuous, entries, observed = sample.continuous, sample.entries, sample.patterns[pattern]
    spreads, products = theta.shape[1] - entries.shape[0], 1 + sample.columns.shape[0]
    for k in range(theta.shape[0]):
        out = work.coefficients[k]
        out[0] = math.log(theta[k, 0])
        for c in range(1 + continuous, spreads):
            out[c] = math.log(theta[k, c])
        if not sample.full:
            for j in range(continuous):
                mean, variance = theta[k, 1 + j], theta[k, spreads + j]
                out[1 + j], out[products + j] = mean / variance, -0.5 / variance
                constant = -0.5 * (LOG_2PI + math.log(variance) + mean * mean / variance)
                if sample.masks:
                    out[1 + sample.masks + j] = constant
                else:
                    out[0] += constant
            continue
        swept = work.swept[k]
        fill_symmetric(theta[k, spreads:], entries, 0.0, swept)
        out[0] -= 0.5 * sweep(swept, observed, False)
        for a in range(continuous):
            out[1 + a] = 0.0
            if observed[a]:
                for b in range(continuous):
                    out[1 + a] -= swept[a, b] * theta[k, 1 + b] if observed[b] else 0.0
                out[0] -= 0.5 * (LOG_2PI + out[1 + a] * theta[k, 1 + a])
        for e in range(entries.shape[0]):
            a, b = entries[e, 0], entries[e, 1]
            out[products + e] = swept[a, b] * (0.5 if a == b else 1.0) if observed[a] and observed[b] else 0.0


@kernel(allocates=False)
def expect(sample: Sample, work: Workspace, theta: Floats, table: Floats, shares: Floats) -> float:
    """The E step: fills `work.moments` and gives the log-likelihood.

    Unless they are empty, `table` receives the classification table, then a row of modal counts and
    one that starts with the entropy, and `shares` receives weight times posterior.
    """
    classes, stored = theta.shape[0], sample.columns.shape[0]
    # A product with the same coefficient in every class cannot move the posterior: its total is enough.
    pooled = sample.equal_variances and sample.equal_covariances
    entries = sample.entries[: 0 if pooled else len(sample.entries)]
    active, moments = stored + len(entries), work.pattern_moments
    log_likelihood = 0.0
    for pattern in range(len(sample.patterns)):
        _set_coefficients(sample, work, theta, pattern)
        for k in range(classes):
            if not math.isfinite(work.coefficients[k, 0]):
                return math.nan
            for f in range(moments.shape[1]):
                moments[k, f] = 0.0
        end = sample.pattern_starts[pattern + 1]
        for start in range(sample.pattern_starts[pattern], end, BLOCK):
            stop = min(start + BLOCK, end)
            size = load_block(sample.columns, sample.weights, entries, start, stop, work.features, work.rows)
            log_terms(work.features, active, size, work.coefficients, work.terms)
            log_likelihood += normalise(work.terms, work.rows, size, moments)
            if len(table):
                table[classes + 1, 0] += tabulate(work.terms, work.rows, stop - start, table, table[classes])
            else:
                add_moments(work.features, active, size, work.terms, moments)
            for k in range(len(shares)):
                for i in range(start, stop):
                    shares[k, i] = work.terms[k, i - start]
        for e in range(len(sample.entries) if pooled else 0):
            log_likelihood += work.coefficients[0, 1 + stored + e] * sample.product_totals[pattern, e]
            moments[0, 1 + stored + e] = sample.product_totals[pattern, e]
        observed, complete = sample.patterns[pattern], True
        for j in range(len(observed)):
            complete &= observed[j]
        for k in range(classes):
            if not complete:
                means, swept = theta[k, 1:], work.swept[k]
                fill_in_moments(moments[k], 1 + stored, sample.entries, means, swept, observed, work.squares)
            for f in range(moments.shape[1]):
                work.moments[k, f] = moments[k, f] + (work.moments[k, f] if pattern else 0.0)
    return log_likelihood


@kernel(inline=True)
def _update_probabilities(sample: Sample, moments: Floats, theta: Floats, updated: Floats) -> None:
    for item in range(len(sample.item_starts) - 1):
        first = 1 + sample.continuous + sample.item_starts[item]
        stop = 1 + sample.continuous + sample.item_starts[item + 1]
        for k in range(theta.shape[0]):
            answered = largest = total = 0.0
            for c in range(first, stop):
                answered += moments[k, c]
                largest = max(largest, moments[k, c])
            for c in range(first, stop):
                updated[k, c] = (
                    max(moments[k, c], largest * PROBABILITY_FLOOR) if answered > EMPTY else theta[k, c]
                )
                total += updated[k, c]
            for c in range(first, stop):
                updated[k, c] /= total


@kernel(inline=True)
def _update_spreads(sample: Sample, work: Workspace, theta: Floats, updated: Floats) -> None:
    moments, entries, classes = work.moments, sample.entries, theta.shape[0]
    spreads, products = theta.shape[1] - len(entries), 1 + sample.columns.shape[0]
    pooled = sample.equal_variances and sample.equal_covariances
    scored = sample.full and sample.equal_variances != sample.equal_covariances
    for e in range(len(entries)):
        a, b = entries[e, 0], entries[e, 1]
        counted = 1 + sample.masks + a if sample.masks else 0
        total_scatter = total_count = 0.0
        for k in range(classes):
            scatter, count = (
                moments[k, products + e] - moments[k, 1 + a] * updated[k, 1 + b],
                moments[k, counted],
            )
            work.scatter[k, e] = scatter / count if count > EMPTY else theta[k, spreads + e]
            total_scatter += scatter
            total_count += count
        for k in range(classes):
            spread = total_scatter / total_count if pooled else work.scatter[k, e]
            updated[k, spreads + e] = spread if sample.full else max(spread, sample.bounds[e])
    if scored:
        scoring_step(
            theta, updated, work.scatter, entries, sample.patterns[0], sample.equal_variances,
            work.swept, work.squares, work.systems, work.steps,
        )  # fmt: skip


@kernel(allocates=False, inner=True)
def _maximise(sample: Sample, work: Workspace, theta: Floats, updated: Floats) -> int:
    """The M step; gives RUNNING, or why the run must be abandoned."""
    moments, classes = work.moments, theta.shape[0]
    total = 0.0
    for k in range(classes):
        if not moments[k, 0] > EMPTY:
            return TOO_SMALL
        total += moments[k, 0]
    for k in range(classes):
        updated[k, 0] = moments[k, 0] / total
        for j in range(sample.continuous):
            count = moments[k, 1 + sample.masks + j if sample.masks else 0]
            updated[k, 1 + j] = moments[k, 1 + j] / count if count > EMPTY else theta[k, 1 + j]
    _update_probabilities(sample, moments, theta, updated)
    _update_spreads(sample, work, theta, updated)
    spreads = theta.shape[1] - len(sample.entries)
    for k in range(classes):
        for j in range(sample.continuous):
            if not updated[k, spreads + j] > VARIANCE_FLOOR:
                return COLLAPSED
        if sample.full:
            fill_symmetric(updated[k, spreads:], sample.entries, -VARIANCE_FLOOR, work.swept[k])
            if math.isnan(sweep(work.swept[k], sample.patterns[0], True)):
                return COLLAPSED
    return RUNNING


@kernel(inline=True)
def _extrapolate(sample: Sample, thetas: Floats, cap: float) -> float:
    """SQUAREM: from three EM iterates, write a fourth far along their path; gives the step length."""
    classes, width = thetas.shape[1], thetas.shape[2]
    spreads = width - len(sample.entries)
    speed = bend = 0.0
    for k in range(classes):
        for c in range(width):
            speed += (thetas[1, k, c] - thetas[0, k, c]) ** 2
            bend += (thetas[2, k, c] - 2 * thetas[1, k, c] + thetas[0, k, c]) ** 2
    length = min(max(math.sqrt(speed / (bend + 1e-300)), 1.0), cap)
    while True:
        safe = True
        for k in range(classes):
            for c in range(width):
                first = thetas[1, k, c] - thetas[0, k, c]
                second = thetas[2, k, c] - thetas[1, k, c] - first
                value = thetas[0, k, c] + length * (2 * first + length * second)
                if c == 0 or sample.continuous < c < spreads + sample.continuous:
                    if spreads <= c:
                        value = max(value, sample.bounds[c - spreads])
                    elif c and thetas[2, k, c] < 2 * PROBABILITY_FLOOR:
                        value = thetas[2, k, c]  # a probability at its bound must not hold the others back
                    safe &= value >= 0.3 * thetas[2, k, c]
                thetas[3, k, c] = value
        if safe or length == 1.0:
            return length
        length = 0.5 * (length + 1.0) if length > 1.01 else 1.0


@kernel(allocates=False, inner=True)
def _copy(source: Floats, target: Floats) -> None:
    for k in range(source.shape[0]):
        for c in range(source.shape[1]):
            target[k, c] = source[k, c]


@kernel(allocates=False, inner=True)
def _cycle(sample: Sample, work: Workspace, runs: Runs, run: int, tolerance: float) -> int:
    """Two EM steps, an extrapolation and a third step; gives the run's status."""
    theta, thetas, nothing = runs.theta[run], work.thetas, work.scatter[:0]
    previous = runs.log_likelihood[run]
    _copy(theta, thetas[0])
    for step in range(2):
        before, reached = runs.log_likelihood[run], expect(sample, work, thetas[step], nothing, nothing)
        runs.passes[run] += 1
        status = (
            _maximise(sample, work, thetas[step], thetas[step + 1]) if math.isfinite(reached) else COLLAPSED
        )
        _copy(thetas[step + 1], theta)
        if status != RUNNING:
            return status
        runs.log_likelihood[run] = reached
        if step and abs(reached - before) < 1e-4 * tolerance:
            return CONVERGED
    cap = runs.step_cap[run]
    length = _extrapolate(sample, thetas, cap)
    reached = expect(sample, work, thetas[3], nothing, nothing)
    runs.passes[run] += 1
    if reached >= runs.log_likelihood[run] and _maximise(sample, work, thetas[3], thetas[0]) == RUNNING:
        _copy(thetas[0], theta)
        runs.log_likelihood[run] = reached
        runs.step_cap[run] = min(4 * cap, LONGEST_STEP) if length == cap else cap
    else:
        runs.step_cap[run] = max(min(cap, length) / 4, 1.0)
    return CONVERGED if abs(runs.log_likelihood[run] - previous) < tolerance else RUNNING


@kernel(allocates=False)
def advance_runs(
    sample: Sample, work: Workspace, runs: Runs, chosen: Ints, passes: int, tolerance: float, budget: int
) -> bool:
    """Take each chosen run to `passes` passes or to its end; False means a pause after `budget` cycles."""
    total = 0.0
    for weight in sample.weights:
        total += weight
    for run in chosen:
        while runs.status[run] == RUNNING and runs.passes[run] < passes:
            if budget == 0:
                return False
            budget -= 1
            # Rounding alone moves the log-likelihood by about 1e-15 of the total weight.
            runs.status[run] = _cycle(sample, work, runs, run, max(tolerance, 1e-14 * total))
        for k in range(runs.theta.shape[1]):
            if runs.status[run] == CONVERGED and runs.theta[run, k, 0] * total < sample.smallest_class:
                runs.status[run] = TOO_SMALL
    return True
