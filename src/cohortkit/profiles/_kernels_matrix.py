"""Within-class covariance matrices: inverses, missing cells, and the M step of models 4 and 5."""

import math

from cohortkit.compute import Bools, Floats, Ints, kernel


@kernel(allocates=False, inner=True)
def fill_symmetric(values: Floats, entries: Ints, diagonal_shift: float, matrix: Floats) -> None:
    for e in range(entries.shape[0]):
        a, b = entries[e, 0], entries[e, 1]
        matrix[a, b] = matrix[b, a] = values[e] + (diagonal_shift if a == b else 0.0)


@kernel(allocates=False, inner=True)
def sweep(matrix: Floats, observed: Bools, everything: bool) -> float:
    """Sweep the observed indices; gives their block's log determinant, or NaN if it is not positive definite.

    Afterwards the observed block holds minus its inverse, the missing block the conditional covariance,
    and the blocks between them the regression of the missing on the observed.
    """
    side = len(observed)
    log_determinant = 0.0
    for j in range(side):
        if not (everything or observed[j]):
            continue
        pivot = matrix[j, j]
        if not pivot > 0.0:
            return math.nan
        log_determinant += math.log(pivot)
        inverse = 1.0 / pivot
        for a in range(side):
            if a != j:
                factor = matrix[a, j] * inverse
                for b in range(side):
                    matrix[a, b] -= factor * matrix[j, b]
                matrix[a, j] = factor
        for b in range(side):
            matrix[j, b] *= inverse
        matrix[j, j] = -inverse
    return log_determinant


@kernel(allocates=False, inner=True)
def fill_in_moments(
    moments: Floats,
    products: int,
    entries: Ints,
    means: Floats,
    swept: Floats,
    observed: Bools,
    squares: Floats,
) -> None:
    """Give a pattern's moments the expected sums of its missing cells, for one class.

    With x = (values, 1), a row's expectation is T x, so the sum of x x' becomes T (sum) T' plus
    the class size times the conditional covariance.
    """
    side = len(observed)
    raw, transform, half = squares[0], squares[1], squares[2]
    fill_symmetric(moments[products:], entries, 0.0, raw)
    raw[side, side] = moments[0]
    for a in range(side):
        raw[a, side] = raw[side, a] = moments[1 + a]
    for a in range(side):
        if observed[a]:
            for b in range(side + 1):
                half[a, b] = raw[a, b]
            continue
        transform[a, side] = means[a]
        for b in range(side):
            transform[a, b] = swept[a, b] if observed[b] else 0.0
            transform[a, side] -= transform[a, b] * means[b]
        for b in range(side + 1):
            total = 0.0
            for c in range(side + 1):
                total += transform[a, c] * raw[c, b]
            half[a, b] = total
        moments[1 + a] = half[a, side]
    for e in range(entries.shape[0]):
        a, b = entries[e, 0], entries[e, 1]
        if observed[b]:
            moments[products + e] = half[a, b]
            continue
        total = 0.0 if observed[a] else moments[0] * swept[a, b]
        for c in range(side + 1):
            total += half[a, c] * transform[b, c]
        moments[products + e] = total


@kernel(allocates=False, inner=True)
def _misfit(spreads: Floats, scatter: Floats, entries: Ints, observed: Bools, swept: Floats) -> float:
    """ln|Sigma| + tr(inverse(Sigma) S); leaves minus the inverse in `swept`."""
    fill_symmetric(spreads, entries, 0.0, swept)
    misfit = sweep(swept, observed, True)
    for e in range(entries.shape[0]):
        a, b = entries[e, 0], entries[e, 1]
        misfit -= swept[a, b] * scatter[e] * (1.0 if a == b else 2.0)
    return misfit


@kernel(allocates=False, inner=True)
def _scoring_system(
    size: float, scatter: Floats, swept: Floats, entries: Ints, rotation: int, squares: Floats, system: Floats
) -> None:
    """A class's expected information (upper triangle), with its gradient in the last column."""
    side, count = swept.shape[0] - 1, entries.shape[0]
    matrix, half = squares[0], squares[1]
    fill_symmetric(scatter, entries, 0.0, matrix)
    for a in range(side):
        for b in range(side):
            half[a, b] = 0.0
            for c in range(side):
                half[a, b] += swept[a, c] * matrix[c, b]
    for row in range(count):
        a, b = entries[(row + rotation) % count, 0], entries[(row + rotation) % count, 1]
        scale = size * (0.5 if a == b else 1.0)
        gradient = swept[a, b]
        for c in range(side):
            gradient += half[a, c] * swept[c, b]
        system[row, count] = scale * gradient
        for column in range(row, count):
            e = column + rotation - (count if column + rotation >= count else 0)
            c, d = entries[e, 0], entries[e, 1]
            product = swept[a, c] * swept[b, d] + swept[a, d] * swept[b, c]
            system[row, column] = scale * product * (0.5 if c == d else 1.0)


@kernel(fast=True, allocates=False, inner=True)
def _eliminate(system: Floats, first: int, stop: int) -> None:
    count = system.shape[0]
    for pivot in range(first, stop):
        for row in range(pivot + 1, count):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, count + 1):
                system[row, column] -= factor * system[pivot, column]


@kernel(allocates=False, inner=True)
def _substitute(system: Floats, first: int, stop: int, solution: Floats) -> None:
    count = system.shape[0]
    for row in range(stop - 1, first - 1, -1):
        total = system[row, count]
        for column in range(row + 1, count):
            total -= system[row, column] * solution[column]
        solution[row] = total / system[row, row]


@kernel(allocates=False, inner=True)
def scoring_step(
    theta: Floats,
    updated: Floats,
    scatter: Floats,
    entries: Ints,
    observed: Bools,
    equal_variances: bool,
    swept: Floats,
    squares: Floats,
    systems: Floats,
    steps: Floats,
) -> None:
    """Move partly shared covariance matrices towards the class scatters, never lowering the likelihood.

    Each class's own entries come first and are eliminated, so only the shared ones form a joint system.
    """
    classes, count, side = theta.shape[0], entries.shape[0], len(observed)
    first = theta.shape[1] - count
    own, rotation = (count - side, side % count) if equal_variances else (side, 0)
    joint = systems[classes]
    before = 0.0
    for k in range(classes):
        before += updated[k, 0] * _misfit(theta[k, first:], scatter[k], entries, observed, swept[k])
        _scoring_system(updated[k, 0], scatter[k], swept[k], entries, rotation, squares, systems[k])
        _eliminate(systems[k], 0, own)
        for row in range(own, count):
            for column in range(row, count + 1):
                joint[row, column] = systems[k, row, column] + (joint[row, column] if k else 0.0)
    _eliminate(joint, own, count)
    for k in range(classes):
        _substitute(joint, own, count, steps[k])
        _substitute(systems[k], 0, own, steps[k])
    length = 1.0
    while True:
        after = 0.0
        for k in range(classes):
            for row in range(count):
                entry = first + (row + rotation) % count
                updated[k, entry] = theta[k, entry] + (length * steps[k, row] if length else 0.0)
            after += updated[k, 0] * _misfit(updated[k, first:], scatter[k], entries, observed, swept[k])
        if after <= before + 1e-13 or length == 0.0:
            return
        length = 0.5 * length if length > 1e-6 else 0.0
