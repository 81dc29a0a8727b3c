"""The clock's optional stages, beside scikit-learn pipelines that do the same."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression, mutual_info_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNetCV, RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cohortkit as ck
from benchmarks.harness import Comparison, Timing, ours, peer

SIZES = ((200, 2000), (1000, 10_000))
TOP, FOLDS = 1000, 10
WITHOUT_PEER = {
    "the default stack": {},
    "bagging": {"bagging": True},
    "a stack under the elastic net": {"second_level": "elastic-net"},
    "a stack under CatBoost": {"second_level": "catboost"},
    "a stack under a network": {"second_level": "mlp"},
    "selection by CatBoost": {"model": "ridge", "select": "catboost"},
    "a network on components": {"model": "mlp", "pca": True},
    "mlp-ridge": {"model": "mlp-ridge"},
    "autoencoder": {"model": "autoencoder"},
}


def with_peer(probes: int) -> dict[str, tuple[dict, list, bool]]:
    """By stage: our options, the peer's steps, and whether it too is refitted in each fold."""
    from catboost import CatBoostRegressor

    ridge, best = RidgeCV(probes * np.geomspace(100, 1e-5, 25)), SelectKBest(f_regression, k=TOP)
    net = SelectFromModel(ElasticNetCV(cv=FOLDS, eps=0.01), threshold=1e-12)
    trees = CatBoostRegressor(
        300, 0.1, 5, border_count=32, thread_count=1, silent=True, allow_writing_files=False
    )
    network = TransformedTargetRegressor(
        MLPRegressor(
            hidden_layer_sizes=(500, 100),
            batch_size=32,
            early_stopping=True,
            validation_fraction=0.15,
            n_iter_no_change=15,
            random_state=0,
        ),
        transformer=StandardScaler(),
    )
    linear, screened = {"model": "ridge"}, {"model": "ridge", "top": TOP}
    return {
        "median fill": (linear | {"fill": "median"}, [ridge], True),
        "F screen": (screened | {"screen": "f-test"}, [best, ridge], True),
        "mutual information": (
            screened | {"screen": "mutual-information"},
            [SelectKBest(partial(mutual_info_regression, random_state=0), k=TOP), ridge],
            False,
        ),
        "selection by the elastic net": (linear | {"select": "elastic-net"}, [net, ridge], False),
        "50 components": (linear | {"pca": True, "components": 50}, [PCA(50, random_state=0), ridge], True),
        "all components": (linear | {"pca": True}, [PCA(), ridge], True),
        "CatBoost": ({"model": "catboost"}, [best, trees], True),
        "MLP": ({"model": "mlp"}, [best, network], True),
    }


def stages(n: int, probes: int) -> Iterator[Comparison]:
    cohort = ck.clock.simulate(n, probes, missing=0.02, seed=31)
    x, ages, new = cohort.betas.to_numpy().T, cohort.samples["age"].to_numpy(), cohort.new_samples(500)

    def error(predicted: np.ndarray) -> str:
        return f"MAE {np.abs(predicted - new.samples['age'].to_numpy()).mean():.2f}"

    def our_fit(options: dict):
        return ours(
            lambda: ck.fit_clock(cohort.betas, cohort.samples, validate=False, jobs=1, **options),
            lambda clock: error(clock.predict(new.betas)["predicted_age"].to_numpy()),
        )

    def their_fit(fill: str, steps: list, in_folds: bool):
        pipeline = make_pipeline(SimpleImputer(strategy=fill), StandardScaler(), *steps)
        if in_folds:
            cross_val_predict(pipeline, x, ages, cv=FOLDS)
        return pipeline.fit(x, ages)

    for name, (options, steps, in_folds) in with_peer(probes).items():
        rival = peer(
            "scikit-learn" if in_folds else "scikit-learn, one fit",
            "sklearn",
            partial(their_fit, options.get("fill", "mean"), steps, in_folds),
            lambda fitted: error(fitted.predict(new.betas.to_numpy().T)),
        )
        yield Comparison(f"{name}, {n:,} x {probes:,}", our_fit(options), [rival], ratio=2)
    for name, options in WITHOUT_PEER.items():
        yield Comparison(f"{name}, {n:,} x {probes:,}", our_fit(options))


def built_on_stages(n: int, probes: int) -> Iterator[Comparison]:
    cohort = ck.clock.simulate(n, probes, cases=0.3, missing=0.02, seed=32)
    given = cohort.betas, cohort.samples
    fit = partial(ck.fit_clock, *given, validate=False, jobs=1)
    work = {
        "a disease model": fit,
        "the same with two voters": partial(fit, voting=["catboost", "mlp"]),
        "neighbour-information, in two folds": partial(
            fit, model="ridge", screen="neighbour-information", risk="none", inner_folds=2
        ),
        "compare(), the two kernel PCAs": partial(
            ck.clock.compare, *given, models=["polynomial", "rbf"], parts="learners", jobs=1
        ),
    }
    for name, task in work.items():
        yield Comparison(f"{name}, {n:,} x {probes:,}", ours(task))


@contextmanager
def on_one_core() -> Iterator[None]:
    """JAX has no setting for its threads."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def comparisons() -> Iterator[Comparison]:
    if not (find_spec("catboost") and find_spec("optax")):
        yield Comparison(
            "the stages", Timing("cohortkit", 0.0), [Timing("the extras boost and neural", None)]
        )
        return
    with on_one_core():
        for size in SIZES:
            yield from stages(*size)
            yield from built_on_stages(*size)
