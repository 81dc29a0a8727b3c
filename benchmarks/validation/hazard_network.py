"""The default hazard model where `cohortkit study hazard` does not take it, on simulated data.

Run ``python benchmarks/validation/hazard_network.py [RUNS]``.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

import cohortkit as ck
from cohortkit.compute import parallel_map, stream
from cohortkit.hazard import pool, simulate, true_hazard, true_survival

FORMULA = "Interval(left, right) ~ x1 + x2 + x3 + x4"
TIMES = (np.arange(30) + 0.5) / 5
AT = 3.0
DESIGNS = ("wide visits", "late entry", "exact times", "fixed visits", "clusters of 5", "16 noise columns")
STEEP = {"steep, visits 3 apart": 3, "steep, visits 2 apart": 2}


def cohort(design, random):
    """The truth, 500 rows, the formula and any options."""
    if design in ("wide visits", "late entry"):
        late = design == "late entry"
        return (
            "peaks",
            simulate(500, late_entry=late, seed=random),
            FORMULA,
            {"entry": "entry"} if late else {},
        )
    truth = "peaks" if design == "exact times" else "weibull"
    people = simulate(500, truth=truth, seed=random)
    time, formula, options = people["true_time"].to_numpy(), FORMULA, {}
    if design == "16 noise columns":
        noise = [f"noise{index}" for index in range(16)]
        people[noise] = random.normal(size=(len(people), 16))
        return truth, people, " + ".join([FORMULA, *noise]), options
    if design == "clusters of 5":
        # Members share their covariates and half the variance of a normal copula.
        family, options = np.arange(len(people)) // 5, {"cluster": "id"}
        people = people.iloc[family].reset_index(drop=True)
        normal = (random.normal(size=len(people)) + random.normal(size=len(people))[family]) / np.sqrt(2)
        time = 5 * (log_ndtr(normal) / np.log(true_survival(people, [5.0], truth)[:, 0])) ** (1 / 1.5)
    left, right = (time, time) if design == "exact times" else (np.floor(time), np.ceil(time))
    return (
        truth,
        people.assign(left=np.minimum(left, 6), right=np.where(time < 6, right, np.inf)),
        formula,
        options,
    )


def covered(table, truth):
    return np.mean((table["conf_low"] <= truth) & (truth <= table["conf_high"]))


def curve_scores(result, people, hazard, survival):
    rates, chances = (result.predict(people, TIMES, kind) for kind in ("hazard", "survival"))
    return {
        "hazard error": np.abs(rates["estimate"] - hazard.ravel()).sum() / hazard.sum(),
        "survival error": np.abs(chances["estimate"] - survival.ravel()).mean(),
        "hazard coverage": covered(rates, hazard.ravel()),
        "survival coverage": covered(chances, survival.ravel()),
        "a peak claimed": result.peaks()["claimed"].any(),
    }


def one_run(design, run):
    warnings.simplefilter("ignore")
    random = stream(0, DESIGNS.index(design), run)
    truth, people, formula, options = cohort(design, random)
    result = ck.fit_hazard(formula, people, at=AT, seed=random, **options)
    new = cohort(design, random)[1][:250:5]
    scores = curve_scores(result, new, true_hazard(new, TIMES, truth), true_survival(new, TIMES, truth))
    ratios = result.tidy()[:4]

    def risk(term, label):
        changed = people.assign(**{term: float(label.split(" = ")[1])})
        return 1 - true_survival(changed, [AT], truth).mean()

    true_ratios = [
        risk(row.term, row.compared) / risk(row.term, row.reference) for row in ratios.itertuples()
    ]
    return scores | {"risk ratio coverage": covered(ratios, true_ratios)}


def steep_run(design, run):
    """The Weibull design with shape 4, and the same few visits for all."""
    random, gap = stream(1, STEEP[design], run), STEEP[design]
    people = simulate(500, truth="weibull", seed=random)
    risk = -np.log(true_survival(people, [5.0], "weibull"))
    visit = np.ceil(4 * (random.exponential(size=len(people)) / risk[:, 0]) ** 0.25 / gap) * gap
    people = people.assign(left=np.minimum(visit - gap, 6), right=np.where(visit > 6, np.inf, visit))
    result, cumulative = ck.fit_hazard(FORMULA, people, seed=random), risk[:50] * (TIMES / 4) ** 4
    return curve_scores(result, people[:50], 4 * cumulative / TIMES, np.exp(-cumulative))


def imputed_run(_, run):
    """Weibull regressions on 10 completed data sets, pooled."""
    random = stream(0, len(DESIGNS), run)
    result = ck.fit_hazard(FORMULA, simulate(500, truth="weibull", seed=random), seed=random)
    analysis = "Surv(time, status) ~ x1 + x2 + x3 + x4"
    sets = result.impute(10).groupby("imputation")
    pooled = pool(ck.fit_hazard(analysis, rows, model="weibull").tidy() for _, rows in sets)
    slopes = np.array([-0.5, -0.5, 0.3, 0.0]) / 1.5
    return {
        "slopes' coverage": covered(pooled[1:5], slopes),
        "slopes' relative bias": np.mean(pooled["estimate"][1:4] / slopes[:3]) - 1,
        "log sigma's coverage": covered(pooled[5:], -np.log(1.5)),
    }


def main(runs=10):
    print(f"Means over {runs} runs")
    work = {"imputation": imputed_run} | dict.fromkeys(DESIGNS, one_run) | dict.fromkeys(STEEP, steep_run)
    for design, function in work.items():
        means = pd.DataFrame(parallel_map(function, range(runs), design, processes=True)).mean()
        print(f"{design}: {means.round(3).to_dict()}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
