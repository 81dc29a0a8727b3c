"""Every other hazard feature, on awkward data, against a limit of 5 seconds. The network's fit has none."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cohortkit as ck
from benchmarks.harness import Comparison, ours
from cohortkit.hazard import simulate

FORMULA = "Interval(left, right) ~ x1 + x2 + x3 + site"
SIZES = (500, 100_000)
LIMIT = 5.0


def awkward(n):
    """A factor, blank cells, weights, clusters, late entry, tied visits and a fifth of events exact."""
    random, people = np.random.default_rng(5), simulate(n, truth="crossing", late_entry=True, seed=5)
    exact = np.isfinite(people["right"]) & (random.random(n) < 0.2)
    return people.assign(
        entry=np.floor(people["entry"] * 50) / 50,
        left=(np.floor(people["left"] * 50) / 50).mask(exact, people["true_time"]),
        right=(np.ceil(people["right"] * 50) / 50).mask(exact, people["true_time"]),
        x2=people["x2"].mask(random.random(n) < 0.02),
        site=random.choice(list("abcde"), n),
        count=random.integers(1, 3, n),
        family=np.arange(n) // 4,
    )


def features(people, folder):
    fit = partial(ck.fit_hazard, FORMULA, people, entry="entry", weights="count", jobs=1)
    for model in ("weibull", "cox"):
        yield f"{model} with tidy()", lambda model=model: fit(model=model).tidy()
        yield f"{model}, clustered", partial(fit, model=model, cluster="family")
    by_site = "Interval(left, right) ~ site"
    yield (
        "Turnbull by group",
        partial(ck.fit_hazard, by_site, people, model="turnbull", entry="entry", jobs=1),
    )
    cox, network = fit(model="cox"), fit()
    yield "Cox tests", cox.tests
    yield "Cox survival for everybody", partial(cox.predict, times=[1, 3, 5])
    yield "network survival for everybody", partial(network.predict, times=[1, 3, 5])
    yield "network quartiles for 500 people", partial(network.quantiles, people[:500])
    yield "network curves by group", partial(network.curves, by="site")
    for name in ("risk_ratios", "hazard_ratios", "peaks", "evaluate", "augment", "plot"):
        yield f"network {name}()", getattr(network, name)
    yield "5 imputations", partial(network.impute, 5)
    yield "save", partial(network.save, folder / "model.npz")
    yield "load", partial(ck.load, folder / "model.npz")
    yield "HTML report", partial(network.report, folder / "report.html")


def comparisons():
    for n in SIZES:
        with TemporaryDirectory() as folder:
            for work, run in features(awkward(n), Path(folder)):
                yield Comparison(f"{work}, n = {n:,}", ours(run), seconds=LIMIT)
