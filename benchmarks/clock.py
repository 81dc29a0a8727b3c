"""The cross-validated elastic net, beside cv.glmnet and adelie."""

from collections.abc import Iterator

import numpy as np

import cohortkit as ck
from benchmarks.harness import Comparison, ours, peer, r_peer

PROBES, FOLDS, ALPHA, FLOOR = 50_000, 10, 0.5, 0.01

GLMNET = """
work <- function() cv.glmnet(x, y, alpha = 0.5, foldid = folds + 1, lambda = grid, type.measure = "mae")
accuracy <- function(answer) sprintf("MAE %.3f", min(answer$cvm))
"""


def adelie_errors(x: np.ndarray, ages: np.ndarray, folds: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The same eleven paths. On standardised probes and age, adelie's objective is glmnet's."""
    import adelie

    errors = np.zeros(len(grid))
    for fold in range(FOLDS + 1):
        kept = folds != fold
        z = np.asfortranarray(x[kept])
        means, scales, centre, spread = z.mean(axis=0), z.std(axis=0), ages[kept].mean(), ages[kept].std()
        scales[scales == 0] = 1
        z -= means
        z /= scales
        state = adelie.grpnet(
            z,
            adelie.glm.gaussian(((ages[kept] - centre) / spread).astype(np.float32)),
            alpha=ALPHA,
            lmda_path=(grid / spread).astype(np.float32),
            early_exit=False,
            progress_bar=False,
        )
        scores = state.betas @ ((x[~kept] - means) / scales).T + state.intercepts[:, None]
        errors += np.abs(centre + spread * scores - ages[~kept]).sum(axis=1)
    return errors / len(ages)


def elastic_net(n: int) -> Iterator[Comparison]:
    cohort = ck.clock.simulate(n, PROBES, seed=11)
    x, ages, folds = cohort.betas.to_numpy().T, cohort.samples["age"].to_numpy(), np.arange(n) % FOLDS
    net = ck.clock.ElasticNetClock(ALPHA, folds=folds, floor=FLOOR, patience=100, jobs=1)
    timing = ours(lambda: net.fit(x, ages), lambda fitted: f"MAE {fitted.errors_.min():.3f}")
    work, grid = f"Elastic net, 10 folds, 100 penalties, {n:,} x {PROBES:,}", net.penalties_
    yield Comparison(
        work, timing, [r_peer("cv.glmnet", "glmnet", GLMNET, x=x, y=ages, folds=folds, grid=grid)], ratio=10
    )
    rival = peer(
        "adelie",
        "adelie",
        lambda: adelie_errors(x, ages, folds, grid),
        lambda errors: f"MAE {errors.min():.3f}",
    )
    yield Comparison(work, timing, [rival], ratio=3)


def comparisons() -> Iterator[Comparison]:
    for n in (1000, 2000):
        yield from elastic_net(n)
