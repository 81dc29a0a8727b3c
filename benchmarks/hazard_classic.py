"""Turnbull, Cox, proportional odds and the parametric models, beside their peers in R and Python."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import cohortkit as ck
from benchmarks.harness import Comparison, Timing, ours, peer, r_peer
from cohortkit.hazard import simulate

COVARIATES = ["x1", "x2", "x3", "x4"]
TERMS = " + ".join(COVARIATES)
SIZES = (238, 10_000, 100_000)
LIFELINES = {
    "weibull": "WeibullAFTFitter",
    "lognormal": "LogNormalAFTFitter",
    "loglogistic": "LogLogisticAFTFitter",
}
SURPYVAL = {"exponential": "ExponentialAFT", "weibull": "WeibullAFT", "lognormal": "LogNormalAFT"}

ICENREG = """
work <- function() {call}
accuracy <- function(answer) sprintf("log-likelihood %.3f", answer$llk)
"""
SURVREG = """
people$left[people$left == 0] <- NA
people$right[is.infinite(people$right)] <- NA
work <- function() survreg(Surv(left, right, type = "interval2") ~ {terms}, people, dist = "{model}")
accuracy <- function(answer) sprintf("log-likelihood %.3f", answer$loglik[2])
"""


def reached(log_likelihood: float) -> str:
    return f"log-likelihood {log_likelihood:.3f}"


def time_ours(people: pd.DataFrame, model: str) -> Timing:
    """The whole call, which includes the standard errors or bands."""
    formula = f"Interval(left, right) ~ {1 if model == 'turnbull' else TERMS}"
    fit = partial(ck.fit_hazard, formula, people, model=model, jobs=1)
    return ours(fit, lambda result: reached(result.glance().log_likelihood[0]))


def lifelines_fit(people: pd.DataFrame, model: str) -> Any:
    import lifelines

    # lifelines takes no left end of zero.
    rows = people[["left", "right", *COVARIATES]].assign(left=np.maximum(people.left, 1e-12))
    return getattr(lifelines, LIFELINES[model])().fit_interval_censoring(rows, "left", "right")


def surpyval_fit(people: pd.DataFrame, model: str) -> Any:
    import surpyval

    left, right = people.left.to_numpy(), people.right.to_numpy()
    censoring = np.select([np.isinf(right), left == 0], [1, -1], 2)
    ends = np.column_stack([np.where(left == 0, right, left), np.where(np.isinf(right), left, right)])
    return getattr(surpyval, SURPYVAL[model]).fit(x=ends, Z=people[COVARIATES].to_numpy(float), c=censoring)


def parametric_peers(people: pd.DataFrame, model: str) -> Iterator[Timing]:
    yield r_peer("survreg", "survival", SURVREG.format(terms=TERMS, model=model), people=people)
    if model in LIFELINES:
        fit = partial(lifelines_fit, people, model)
        yield peer("lifelines", "lifelines", fit, lambda answer: reached(answer.log_likelihood_))
    if model in SURPYVAL:
        fit = partial(surpyval_fit, people, model)
        yield peer("surpyval", "surpyval", fit, lambda answer: reached(-answer.neg_ll()))


def comparisons() -> Iterator[Comparison]:
    for n in SIZES:
        people = simulate(n, truth="weibull", seed=11)[["left", "right", *COVARIATES]]

        def goal(ratio: float, n: int = n) -> float | None:
            return {100_000: ratio, 10_000: 1.0}.get(n)

        code = ICENREG.format(call="ic_np(cbind(people$left, people$right))")
        peers = [r_peer("icenReg ic_np", "icenReg", code, people=people)]
        yield Comparison(f"Turnbull, n = {n:,}", time_ours(people, "turnbull"), peers, goal(3))
        for model in ("exponential", "weibull", "lognormal", "loglogistic"):
            peers = list(parametric_peers(people, model))
            yield Comparison(f"{model}, n = {n:,}", time_ours(people, model), peers, goal(6))
        for model, short in (("cox", "ph"), ("proportional-odds", "po")):
            code = ICENREG.format(call=f'ic_sp(cbind(left, right) ~ {TERMS}, people, model = "{short}")')
            peers = [r_peer("icenReg ic_sp", "icenReg", code, people=people)]
            yield Comparison(f"{model}, n = {n:,}", time_ours(people, model), peers, goal(30))
