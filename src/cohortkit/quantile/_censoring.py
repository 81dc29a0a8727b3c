"""G, the chance of being still uncensored: by Kaplan-Meier, or by a Cox model with several periods.

Rows come in rising order of y (within strata, for Kaplan-Meier). Each is `count` people, of whom the
share `status` had the event and the rest were censored. At a tie, events leave first.
"""

from typing import NamedTuple

import numpy as np

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.compute.columns import add_gram, combine, project
from cohortkit.compute.linalg import cholesky, solve_cholesky
from cohortkit.compute.vector import exp, log

_RIDGE = 0.5
_BATCH = 500
_LARGEST_PREDICTOR = 100.0


@kernel(allocates=False)
def kaplan_meier(y: Floats, count: Floats, status: Floats, stratum: Ints, limit: float, out: Floats) -> None:
    """Write G(min(y, limit)-) of each row's own stratum into `out`."""
    n, later = len(y), 0.0
    for i in range(n - 1, -1, -1):
        later = later if i + 1 < n and stratum[i + 1] == stratum[i] else 0.0
        out[i] = later
        later += count[i]
    survival, censored = 1.0, 0.0
    for i in range(n):
        later, out[i] = out[i], survival
        censored += count[i] * (1 - status[i])
        if later == 0:
            survival, censored = 1.0, 0.0
        elif y[i + 1] > y[i]:
            if y[i] < limit and later + censored > 0:
                survival *= later / (later + censored)
            censored = 0.0


class _Period(NamedTuple):
    """The rows at risk in one period. The first `len(censored)` end in it; `ends` closes each tied run."""

    x: Floats
    people: Floats
    censored: Floats
    ends: Ints
    tied: Floats  # censorings at each distinct time


@kernel
def _period(x: Floats, y: Floats, count: Floats, status: Floats, low: int, high: int) -> _Period:
    censored, ends, tied = np.empty(high - low), np.empty(high - low, np.int64), np.zeros(high - low)
    times = 0
    for i in range(low, high):
        # Censorings at the last time say nothing about the covariates: nobody outlasts them.
        censored[i - low] = count[i] * (1 - status[i]) * (y[i] < y[-1])
        tied[times] += censored[i - low]
        if i + 1 == high or y[i + 1] > y[i]:
            ends[times] = i + 1 - low
            times += 1
    return _Period(x, count[low:], censored, ends[:times], tied[:times])


@kernel(fast=True, allocates=False)
def _partial_loss(period: _Period, gamma: Floats, bound: float, risk: Floats, exposed: Floats) -> float:
    """The penalised loss; infinite if any |eta| passes `bound`.

    Writes exp(eta) into `risk`, and each time's risk set total Q into `exposed`.
    """
    count, censored, ends, tied = period.people, period.censored, period.ends, period.tied
    combine(period.x, gamma, risk)
    loss, extreme = 0.0, 0
    for i in range(len(censored)):
        loss -= censored[i] * risk[i]
    for i in range(len(risk)):
        extreme += abs(risk[i]) > bound
        risk[i] = exp(risk[i])
    if extreme:
        return np.inf
    later, beyond, beyond_risk = 0.0, count[len(censored) :], risk[len(censored) :]
    for i in range(len(beyond)):
        later += beyond[i] * beyond_risk[i]
    time, total = len(ends) - 1, later
    for i in range(len(censored) - 1, -1, -1):
        total += censored[i] * risk[i]
        later += count[i] * risk[i]
        if time == 0 or ends[time - 1] == i:
            exposed[time] = max(total, 1e-300)
            if time > 0:
                time, total = time - 1, later
    for t in range(len(tied)):
        loss += tied[t] * log(exposed[t])
    for j in range(len(gamma)):
        loss += 0.5 * _RIDGE * gamma[j] ** 2
    return loss


@kernel(fast=True, allocates=False, inner=True)
def _expected_censorings(period: _Period, risk: Floats, exposed: Floats, out: Floats) -> None:
    count, censored, ends = period.people, period.censored, period.ends
    hazard, time = 0.0, 0
    for i in range(len(censored)):
        jump = period.tied[time] / exposed[time]
        out[i] = risk[i] * (count[i] * hazard + censored[i] * jump)
        if i + 1 == ends[time]:
            hazard += jump
            time += 1
    for i in range(len(censored), len(out)):
        out[i] = risk[i] * count[i] * hazard


@kernel(fast=True, inner=True)
def _information(period: _Period, risk: Floats, exposed: Floats, expected: Floats) -> Floats:
    x, count, censored, ends, tied = period
    width, start = len(x), x.shape[1] - len(risk)
    information, sums = np.zeros((width, width)), np.empty(width)
    add_gram(x, expected, information)
    mass = np.empty(len(risk) - len(censored))
    for i in range(len(mass)):
        mass[i] = count[len(censored) + i] * risk[len(censored) + i]
    project(x, mass, sums)
    # Each time with a censoring takes away the outer product of its risk set's mean, a batch at a time.
    batch = min(len(ends), _BATCH)
    means, minus_tied, free = np.empty((width, batch)), np.empty(batch), batch
    for t in range(len(ends) - 1, -1, -1):
        low, high = ends[t - 1] if t else 0, ends[t]
        if tied[t] > 0:
            free -= 1
            minus_tied[free], share = -tied[t], 1 / exposed[t]
            for j in range(width):
                means[j, free] = sums[j] * share
            for i in range(low, high):
                leaving = censored[i] * risk[i] * share
                for j in range(width):
                    means[j, free] += leaving * x[j, np.uint64(start + i)]
        for i in range(low, high):
            staying = count[i] * risk[i]
            for j in range(width):
                sums[j] += staying * x[j, np.uint64(start + i)]
        if free == 0 or t == 0:
            add_gram(means, minus_tied[free:], information)
            free = batch
    for j in range(width):
        information[j, j] += _RIDGE
    return information


@kernel(inline=True)
def _fit_period(period: _Period, tolerance: float, gamma: Floats, risk: Floats, exposed: Floats) -> bool:
    """Damped Newton steps from `gamma`; `risk` and `exposed` are left at the last point."""
    width = len(gamma)
    expected, gradient, step = np.empty(len(risk)), np.empty(width), np.empty(width)
    loss, decrement, factor = _partial_loss(period, gamma, np.inf, risk, exposed), np.inf, period.x
    for _ in range(100):
        _expected_censorings(period, risk, exposed, expected)
        # Near the minimum the last factorisation serves, unless all the digits are wanted.
        if decrement > 1e3 * tolerance:
            factor = _information(period, risk, exposed, expected)
            if not cholesky(factor):
                return False
        for i in range(len(period.censored)):
            expected[i] -= period.censored[i]
        project(period.x, expected, gradient)
        for j in range(width):
            gradient[j] += _RIDGE * gamma[j]
            step[j] = gradient[j]
        solve_cholesky(factor, step)
        decrement, previous = 0.0, loss
        for j in range(width):
            decrement += step[j] * gradient[j]
            gamma[j] -= step[j]
        for halving in range(31):
            loss = _partial_loss(period, gamma, _LARGEST_PREDICTOR if halving < 30 else np.inf, risk, exposed)
            if loss <= previous + 1e-12 * abs(previous) or halving == 30:
                break
            for j in range(width):
                step[j] *= 0.5
                gamma[j] += step[j]
        # Only the bound on eta shortens a step a thousandfold: the descent has reached it.
        if decrement < tolerance or halving >= 10:
            return bool(loss < np.inf)
    return False


@kernel
def _baseline(period: _Period, risk: Floats, exposed: Floats) -> Floats:
    """The cumulative baseline hazard just before each time of the period, and at its end."""
    before, time, leaving = np.zeros(len(period.ends) + 1), 0, 0.0
    for i in range(len(period.censored)):
        leaving += period.censored[i] * risk[i]
        if i + 1 == period.ends[time]:
            before[time + 1] = before[time]
            if leaving > 0:
                share = min(leaving / exposed[time], 1 - 1e-15)
                before[time + 1] -= np.log1p(-share) * period.tied[time] / leaving
            time, leaving = time + 1, 0.0
    return before


def baseline_hazards(
    x: Floats, y: Floats, count: Floats, status: Floats, period_of: Ints, gammas: Floats, times: Floats
) -> Floats:
    """Each fitted period's cumulative baseline hazard just before `times`."""
    hazards = np.zeros((period_of[-1] + 1, len(times)))
    for number, hazard in enumerate(hazards):
        low, high = np.searchsorted(period_of, [number, number + 1])
        period = _period(x, y, count, status, low, high)
        risk, exposed = np.empty(len(y) - low), np.empty(len(period.ends))
        _partial_loss(period, gammas[number], np.inf, risk, exposed)
        hazard[:] = _baseline(period, risk, exposed)[np.searchsorted(y[low + period.ends - 1], times)]
    return hazards


@kernel
def cox(
    x: Floats,
    y: Floats,
    count: Floats,
    status: Floats,
    period_of: Ints,
    floor: float,
    limit: float,
    tolerance: float,
    gammas: Floats,
    horizon: Floats,
    out: Floats,
) -> bool:
    """Fit each period from its row of `gammas`, and return whether all converged.

    `horizon` receives each row's last observed time with G(y- | x) >= floor, at most `limit`.
    `out` receives G(min(y, horizon)- | x).
    """
    n, low, converged = len(y), int(np.int64(0)), True
    allowed = -np.log(floor)
    spent, risk = np.zeros(n), np.empty(n)  # a row's cumulative hazard so far; infinite past its horizon
    for i in range(n):
        horizon[i] = np.inf
    while low < n and y[max(low - 1, 0)] < limit:
        high = low
        while high < n and period_of[high] == period_of[low]:
            high += 1
        period, gamma = _period(x, y, count, status, low, high), gammas[period_of[low]]
        exposed = np.empty(len(period.ends))
        converged &= _fit_period(period, tolerance, gamma, risk[low:], exposed)
        before, ends = _baseline(period, risk[low:], exposed), period.ends
        times = 1
        while times < len(ends) and y[low + ends[times - 1] - 1] < limit:
            times += 1
        closes = high == n or y[low + ends[times - 1] - 1] >= limit

        combine(x, gamma, risk)
        for i in range(n):
            risk[i] = exp(risk[i])
        own = 0
        for i in range(n):
            own += own < len(ends) and i - low == ends[own]
            if spent[i] == np.inf:
                continue
            room, last = (allowed - spent[i]) / risk[i], times - 1
            ends_here = before[times] > room
            if ends_here:
                last, span = 0, times
                while span > 1:
                    half = span >> 1
                    last += half * (before[np.uint64(last + half)] <= room)
                    span -= half
            if i >= low:
                out[i] = spent[i] + risk[i] * before[min(own, last)]
            spent[i] = np.inf if ends_here else spent[i] + risk[i] * before[times]
            if floor > 0 and (ends_here or closes):
                horizon[i] = min(y[low + ends[last] - 1], limit)
        low = high
    for i in range(n):
        out[i] = exp(-out[i])
    return converged
