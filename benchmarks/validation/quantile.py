"""The simulations behind docs/quantile/validation.md.

python benchmarks/validation/quantile.py PART... [--jobs N]
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd

import cohortkit as ck
from cohortkit.compute import parallel_map, workers
from cohortkit.quantile import simulate

FORMULA = "Surv(y, status) ~ z1 + z2 + vc(x, by=u)"
SLOPES = np.array([1.5, 1.0])
DRAWS = 100
PARTS = ["bias", "coverage", "combinations", "tests", "cohorts", "clusters", "sensitivity"]
DESIGNS = {
    "independent": {"censored": 0.2},
    "early end": {"censored": 0.1, "follow_up": "early-end"},
    "by covariate": {"censored": 0.2, "follow_up": "by-covariate"},
    "entry date": {"censored": 0.0, "follow_up": "entry-date"},
    "entry date and drop-out": {"censored": 0.1, "follow_up": "entry-date"},
}
COMBINATIONS = {
    "calibration": {"method": "calibration"},
    "complete case": {"method": "complete-case"},
    "augmented": {"method": "augmented"},
    "rich": {"status_model": "rich"},
    "no horizon": {"horizon": None},
    "eligible": {"eligible": "died"},
}
# Baseline log time, and the end of follow-up in years from (treated, marker, entry, a uniform number).
COHORTS = {
    "a tenth have the event": (3.2, lambda a, z, entry, v: 3 + 3 * v),
    "a third have the event": (1.95, lambda a, z, entry, v: 3 + 3 * v),
    "a competing cause": (1.3, lambda a, z, entry, v: -6 * np.exp(-0.7 * z) * np.log(v)),
    "end within a year of the entry date's": (1.3, lambda a, z, entry, v: 6.5 - entry - v),
    "end fixed by entry date and arm": (1.3, lambda a, z, entry, v: 6 - entry - 2 * a),
}
CLUSTER_SIZES = {
    "8 equal": np.full(8, 75),
    "20 equal": np.full(20, 30),
    "20 of 5 to 120": np.geomspace(5, 120, 20).astype(int),
    "40, one with a third of the rows": np.append(np.full(39, 10), 195),
    "200 equal": np.full(200, 3),
}


def cohort(design, n, seed):
    return simulate(n, blank=0.4, seed=seed, **DESIGNS[design])


def with_causes(data, seed):
    """Make half of the censored rows deaths from other causes, and leave blanks among deaths alone."""
    died = (data["status_true"] == 1) | (np.random.default_rng(seed).random(len(data)) < 0.5)
    return data.assign(died=died, status=data["status"].where(died, 0.0))


def measure(design, n, options, seed):
    data = cohort(design, n, seed)
    result = ck.fit_quantile(
        FORMULA, with_causes(data, seed) if "eligible" in options else data, seed=seed, **options
    )
    slopes, curve = result.tidy().head(2), result.curves()
    errors, truth = slopes["estimate"].to_numpy() - SLOPES, np.sin(2 * np.pi * curve["u"])
    measures = {
        "bias_b1": errors[0],
        "bias_b2": errors[1],
        "curve_mse": ((curve["estimate"] - truth) ** 2).mean(),
    }
    if not options["bootstrap"]:
        return measures | {"curve_bias": (curve["estimate"] - truth).mean()}
    covered = (slopes["conf_low"] <= SLOPES) & (slopes["conf_high"] >= SLOPES)
    return measures | {
        "cover_b1": covered[0],
        "cover_b2": covered[1],
        "pointwise": truth.between(curve["conf_low"], curve["conf_high"]).mean(),
        "band": truth.between(curve["band_low"], curve["band_high"]).all(),
        "failed_draws": result.glance()["failed_draws"][0] / options["bootstrap"],
    }


def weibull_cohort(design, n, draws, seed):
    """Skewed errors, weak effects and heavy censoring, none of which `simulate` has."""
    random, slopes, (baseline, ending) = np.random.default_rng([seed, 2]), [0.5, -0.3, 0.2], COHORTS[design]
    data = pd.DataFrame(
        {"a": random.integers(2, size=n), "z": random.normal(size=n), "entry": random.uniform(0, 3, n)}
    )
    event = np.exp(baseline - 0.3 + data.to_numpy() @ slopes) * random.exponential(size=n) ** 0.8
    end = np.minimum(ending(*data.to_numpy().T, random.random(n)), random.exponential(25, n))
    time = np.minimum(event, end)
    blank = random.random(n) < 1 / (1 + np.exp(0.6 - 0.3 * np.log(time) + 0.2 * data["a"]))
    data = data.assign(time=time, status=np.where(blank, np.nan, event <= end))
    table = ck.fit_quantile(
        "Surv(log(time), status) ~ a + z + entry", data, bootstrap=draws, seed=seed
    ).tidy()
    rows = list(zip(table.itertuples(), slopes, strict=False))
    covered = {f"cover_{row.term}": row.conf_low <= true <= row.conf_high for row, true in rows if draws}
    return {f"bias_{row.term}": row.estimate - true for row, true in rows} | covered


def clustered(sizes, seed):
    """Each cluster has a share of the error, a covariate of their own, and their own slope of another."""
    random, site = np.random.default_rng([seed, 3]), np.repeat(np.arange(len(sizes)), sizes)
    n, (shared, noise, slope) = len(site), random.normal(size=(3, len(sizes)))[:, site]
    own = random.normal(size=n)
    event = shared + (1 + 0.3 * slope) * own + 0.3**0.5 * noise + 0.7**0.5 * random.normal(size=n)
    end = random.normal(2, 2, n)
    status = np.where(random.random(n) < 0.2, np.nan, event <= end)
    data = pd.DataFrame({"y": np.minimum(event, end), "status": status, "shared": shared, "own": own})
    table = ck.fit_quantile(
        "Surv(y, status) ~ shared + own", data.assign(site=site), cluster="site", bootstrap=DRAWS, seed=seed
    ).tidy()
    return {f"cover_{row.term}": row.conf_low <= 1 <= row.conf_high for row in table.head(2).itertuples()}


def rejections(design, n, spread, wave, seed):
    """Errors whose spread depends on z1 break the shared slopes; a `wave` of 0 makes the curve constant."""
    data, random = cohort(design, n, seed), np.random.default_rng([seed, 1])
    error = random.standard_normal(n) * np.where(data["z1"] == 1, spread, 1.0)
    event = 1.5 * data["z1"] + data["z2"] + (0.5 + wave * np.sin(2 * np.pi * data["u"])) * data["x"] + error
    drop_out = random.exponential(size=n) / (0.05 + 0.4 * data["z1"] if design == "by covariate" else 0.2)
    end = np.minimum(drop_out, {"early end": 2.0, "entry date": 2 - 0.7 * data["z2"]}.get(design, np.inf))
    y = np.minimum(event, end)
    known = random.random(n) < 1 / (1 + np.exp(-0.5 + 0.6 * y - 0.5 * data["z1"]))
    result = ck.fit_quantile(
        FORMULA, data.assign(y=y, status=np.where(known, event <= end, np.nan)), bootstrap=DRAWS, seed=seed
    )
    shared = result.shared_slope_test()["p_value"]
    return {
        "shared_all": shared.iloc[-1] <= 0.05,
        "shared_z1": shared[0] <= 0.05,
        "shared_z2": shared[1] <= 0.05,
        "untestable": np.isnan(shared.iloc[-1]),
        "constant": result.tidy()["p_constant"][2] <= 0.05,
    }


def not_at_random(shift, n, draws, seed):
    """Blanks whose log odds of an event exceed those of known rows by `shift`."""
    data = simulate(n, blank=0, seed=seed, **DESIGNS["by covariate"])
    log_odds = -0.4 + shift * (data["status"] - 0.8)
    blank = np.random.default_rng([seed, 1]).random(n) < 1 / (1 + np.exp(-log_odds))
    result = ck.fit_quantile(
        FORMULA, data.assign(status=data["status"].mask(blank)), bootstrap=draws, seed=seed
    )
    ignored, right = (row for _, row in result.sensitivity([0, shift]).head(2).iterrows())
    covered = right["conf_low"] <= 1.5 <= right["conf_high"] if draws else np.nan
    return {
        "bias_at_0": ignored["estimate"] - 1.5,
        "bias_at_shift": right["estimate"] - 1.5,
        "cover": covered,
    }


def experiments(part):
    """Each row of a table: its name, the function of a seed that measures it, and the number of runs."""
    if part == "bias":
        return [(name, partial(measure, name, 20_000, {"bootstrap": 0}), 40) for name in DESIGNS]
    if part == "coverage":
        return [(name, partial(measure, name, 400, {"bootstrap": DRAWS}), 1000) for name in list(DESIGNS)[:4]]
    if part == "combinations":
        sizes = {20_000: ({"bootstrap": 0, "knots": 4}, 10), 400: ({"bootstrap": 50}, 150)}
        return [
            (
                f"{name}, {censoring}, n={n}",
                partial(measure, "by covariate", n, extra | options | {"censoring": censoring}),
                runs,
            )
            for n, (extra, runs) in sizes.items()
            for name, options in COMBINATIONS.items()
            for censoring in ("auto", "cox")
        ]
    if part == "cohorts":
        return [
            (f"{name}, n={n}", partial(weibull_cohort, name, n, draws), runs)
            for n, draws, runs in ((20_000, 0, 20), (500, 50, 200))
            for name in COHORTS
        ]
    if part == "clusters":
        return [(name, partial(clustered, sizes), 500) for name, sizes in CLUSTER_SIZES.items()]
    if part == "tests":
        nulls = [
            (f"null, {name}", partial(rejections, name, 400, 1.0, 0.0), 500) for name in list(DESIGNS)[:4]
        ]
        return [*nulls, ("spread 2, wave 0.4", partial(rejections, "independent", 400, 2.0, 0.4), 100)]
    return [
        (f"shift {shift}, n={n}", partial(not_at_random, shift, n, draws), runs)
        for n, draws, runs in ((20_000, 0, 10), (400, 50, 150))
        for shift in (-1, 1)
    ]


def attempt(experiment, seed):
    with warnings.catch_warnings(action="ignore", category=ck.StatisticalWarning):
        try:
            return experiment(seed) | {"no_fit": 0}
        except ck.FitError:
            return {"no_fit": 1}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    with workers(arguments.jobs):
        for part in arguments.parts:
            for name, experiment, runs in experiments(part):
                answers = parallel_map(attempt, range(runs), experiment, label=name, processes=True)
                means = pd.DataFrame(answers).astype(float).mean().round(3).to_dict()
                print(f"{part}, {name}, {runs} runs: {means}", flush=True)
