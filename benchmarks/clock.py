"""The clock's learners beside cv.glmnet, adelie and scikit-learn, and applying a clock to many samples."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cohortkit as ck
from benchmarks.harness import Comparison, ours, peer, r_peer

PROBES, FOLDS, ALPHA, FLOOR = 50_000, 10, 0.5, 0.01

GLMNET = """
work <- function() cv.glmnet(x, y, alpha = 0.5, foldid = folds + 1, lambda = grid, type.measure = "mae")
accuracy <- function(answer) sprintf("MAE %.3f", min(answer$cvm))
"""
BINOMIAL_GLMNET = """
work <- function() cv.glmnet(x, y, family = "binomial", alpha = 0.5, foldid = folds + 1)
accuracy <- function(answer) sprintf("penalty %.3f", answer$lambda.min)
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


def disease_model() -> Comparison:
    cohort = ck.clock.simulate(500, 10_000, cases=0.4, seed=12)
    x, cases, folds = (
        cohort.betas.to_numpy().T,
        cohort.samples["disease"] != "control",
        np.arange(500) % FOLDS,
    )
    net = ck.clock.ElasticNetRisk(ALPHA, folds=folds, jobs=1)
    return Comparison(
        "Binomial elastic net, 10 folds, 500 x 10,000",
        ours(lambda: net.fit(x, cases), lambda fitted: f"penalty {fitted.penalty_:.3f}"),
        [r_peer("cv.glmnet", "glmnet", BINOMIAL_GLMNET, x=x, y=cases.to_numpy(), folds=folds)],
        ratio=2,
    )


def ridge() -> Comparison:
    cohort = ck.clock.simulate(1000, 20_000, missing=0.05, seed=13)
    x, ages, new = cohort.betas.to_numpy().T, cohort.samples["age"].to_numpy(), cohort.new_samples(200)

    def with_sklearn() -> object:
        from sklearn.impute import SimpleImputer
        from sklearn.linear_model import RidgeCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        penalties = x.shape[1] * np.geomspace(100, 1e-4, 25)
        return make_pipeline(SimpleImputer(), StandardScaler(), RidgeCV(penalties)).fit(x, ages)

    def test_error(fitted) -> str:
        return f"MAE {np.abs(fitted.predict(new.betas.to_numpy().T) - new.samples['age']).mean():.2f}"

    return Comparison(
        "Tuned ridge with 5% gaps, 1,000 x 20,000",
        ours(lambda: ck.clock.RidgeClock(jobs=1).fit(x, ages), test_error),
        [peer("scikit-learn", "sklearn", with_sklearn, test_error)],
        ratio=2,
    )


def corners(folder: Path) -> Iterator[Comparison]:
    """What has no peer, with gaps, donors, studies and a disease: at the usual size, and at 100,000 rows."""
    cohort = ck.clock.simulate(
        300, 300, strong=0.1, studies=3, cases=0.3, replicates=0.1, missing=0.02, seed=14
    )
    given = cohort.betas, cohort.samples
    clock = ck.fit_clock(*given, jobs=1)
    work = {"Nested fit with a disease model, 300 x 300": lambda: ck.fit_clock(*given, jobs=1)}
    for n in (300, 100_000):
        new = cohort.new_samples(n)
        own = new.betas, new.samples
        applied = clock.apply(*own, jobs=1)
        work |= {
            f"Stack: ages, flags and risks, {n:,} samples": lambda own=own: clock.predict(*own, jobs=1),
            f"Its elastic net alone, {n:,} samples": lambda own=own: clock.elastic_net().predict(
                *own, jobs=1
            ),
            f"Recalibration, {n:,} samples": lambda own=own: clock.recalibrate(*own, jobs=1),
            f"Group comparison, {n:,} samples": lambda applied=applied: applied.compare_groups("study"),
            f"Report with figures, {n:,} samples": lambda applied=applied: applied.report(
                folder / "report.html"
            ),
        }
    work["Save and load"] = lambda: (clock.save(folder / "model.npz"), ck.load(folder / "model.npz"))
    for name, task in work.items():
        yield Comparison(name, ours(task), seconds=5)


def comparisons() -> Iterator[Comparison]:
    for n in (1000, 2000):
        yield from elastic_net(n)
    yield disease_model()
    yield ridge()
    with (
        TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=ck.StatisticalWarning),
    ):
        yield from corners(Path(folder))
