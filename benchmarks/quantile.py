"""The quantile solver, and the whole fit, against quantreg's exact routes on the stacked design."""

from copy import copy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cohortkit as ck
from benchmarks.harness import Comparison, ours, r_peer
from cohortkit.quantile import simulate, solve

SOLVER_GOALS = {500: 10, 5_000: 30, 100_000: 50}
FIT_GOALS = {5_000: 3, 100_000: 20}

# quantreg takes one level. fnb accepts the others through the dual's right-hand side; for pfn, a median
# regression with one far-away row has the same minimum. Stacking is not timed.
STACK = """
taus <- 1:5 / 6; keep <- w > 0; x <- x[keep, ]; y <- y[keep]; w <- w[keep]; n <- length(y)
X <- cbind(kronecker(diag(5), rep(1, n)), x[rep(1:n, 5), ]) * w
Y <- rep(y * w, 5); tau <- rep(taus, each = n)
accuracy <- function(b) { r <- Y - X %*% b; sprintf("loss %.10g", sum(r * (tau - (r < 0)))) }
"""
ROUTES = {
    "quantreg fnb": """
        rhs <- colSums(X * (1 - tau))
        work <- function() rq.fit.fnb(X, Y, rhs = rhs)$coefficients
    """,
    "quantreg pfn": """
        set.seed(1); X1 <- rbind(X, colSums(X * (2 * tau - 1))); Y1 <- c(Y, 10 * sum(abs(Y)))
        work <- function() suppressWarnings(rq.fit.pfn(X1, Y1))$coefficients
    """,
}


def censored_cohort(n, p):
    random = np.random.default_rng([n, p])
    x = random.normal(size=(n, p))
    event, end = 1 + x @ random.normal(size=p) / np.sqrt(p) + random.normal(size=n), random.exponential(5, n)
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])
    formula = "Surv(y, status) ~ " + " + ".join(data.columns)
    return formula, data.assign(y=np.minimum(event, end), status=(event <= end).astype(int)), x


def against_quantreg(n, p):
    formula, data, x = censored_cohort(n, p)

    def fit():
        return ck.fit_quantile(formula, data, bootstrap=0, horizon=None, censoring="km", jobs=1)

    y, w = data["y"].to_numpy(), fit().augment()["censoring_weight"].to_numpy()
    peers = [r_peer(name, "quantreg", STACK + route, x=x, y=y, w=w) for name, route in ROUTES.items()]
    solver = ours(lambda: solve(x, y, 5, w), lambda answer: f"loss {answer.objective:.10g}")
    yield Comparison(f"quantile solver, n={n:,}, p={p}", solver, peers, ratio=SOLVER_GOALS[n])
    if n in FIT_GOALS:
        whole = ours(fit, lambda answer: f"loss {answer.glance()['objective'][0]:.10g}")
        yield Comparison(f"fit_quantile without draws, n={n:,}, p={p}", whole, peers, ratio=FIT_GOALS[n])


def untidy_cohort(n):
    """Factors, blank cells, weights, clusters, whole weeks, and follow-up that ends by entry date."""
    data, random = simulate(n, blank=0.3, follow_up="entry-date", seed=11), np.random.default_rng(12)
    return data.assign(
        weeks=np.ceil(52 * data["time"]),
        site=random.choice(list("abcdef"), n),
        marker=np.where(random.random(n) < 0.05, np.nan, random.normal(size=n)),
        people=random.integers(1, 3, n),
        family=np.arange(n) // 3,
    )


def features(n, draws, folder):
    """No peer does these, so each has a limit."""
    formula, data = "Surv(log(weeks), status) ~ z1 + z2 + site + marker + vc(x, by=u)", untidy_cohort(n)
    fit = partial(ck.fit_quantile, formula, data, weights="people", cluster="family", jobs=1)
    result, model = fit(bootstrap=draws), Path(folder, "model.npz")
    unchecked = copy(result)  # a result keeps its checks once it has run them
    work = {
        "fit with factors, blanks, weights and ties": partial(fit, bootstrap=draws),
        "predict and augment": lambda: (result.predict(data), result.augment()),
        "shared-slope check": lambda: copy(unchecked).shared_slope_test(),
        "four methods": lambda: copy(unchecked).compare_methods(),
        "sensitivity analysis": lambda: copy(unchecked).sensitivity(),
        "report, checks already run": lambda: result.report(Path(folder, "report.html")),
        "save and load": lambda: (result.save(model), ck.load(model)),
    }
    result.further_tables()
    for name, step in work.items():
        yield Comparison(f"quantile {name}, n={n:,}, {draws} draws", ours(step), seconds=5)


def comparisons():
    for n in SOLVER_GOALS:
        for p in (10, 24):
            yield from against_quantreg(n, p)
    data = simulate(5_000, blank=0.4)
    default = ours(
        lambda: ck.fit_quantile("Surv(y, status) ~ z1 + z2 + vc(x, by=u)", data, jobs=2), threads=2
    )
    yield Comparison("fit_quantile defaults, 500 draws, n=5,000, two cores", default, seconds=2)
    with TemporaryDirectory() as folder:
        yield from features(500, 500, folder)
        yield from features(100_000, 0, folder)
