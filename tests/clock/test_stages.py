"""Each optional stage against a peer or a slow twin, and the leak test on every one."""

import sys

import numpy as np
import pytest
from scipy.stats import false_discovery_control
from sklearn.decomposition import PCA, KernelPCA
from sklearn.feature_selection import f_regression
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import check_estimator

import cohortkit as ck
from cohortkit.clock import AutoencoderClock, CatBoostClock, MLPClock, Recipe
from cohortkit.clock._clocks.age import apply_clock, prepare, train_clock
from cohortkit.clock._stages import components, networks, screens, trees
from cohortkit.clock._stages.fills import medians
from cohortkit.clock._stages.recipe import learn, restrict
from tests.clock.helpers import as_matrix, toy, training_of, z_scores

SMALL = {"trees": 15, "hidden": (16,), "epochs": 25}
STAGES = {
    "median": {"model": "ridge", "fill": "median"},
    "variance": {"model": "ridge", "screen": "variance", "top": 60},
    "pearson": {"model": "elastic-net", "screen": "pearson", "threshold": 0.2},
    "f-test": {"model": "ridge", "screen": "f-test", "threshold": 0.1, "fdr": True},
    "mutual information": {"model": "ridge", "screen": "mutual-information", "top": 40},
    "neighbours": {"model": "ridge", "screen": "neighbour-information", "top": 40},
    "pca": {"pca": True, "screen": "pearson", "top": 50, "components": 10, "bagging": True},
    "selected by net": {"model": "ridge", "select": "elastic-net", "keep": 10},
    "selected by trees": {"model": "ridge", "select": "catboost", "keep": 10},
    "catboost": {"model": "catboost", "screen": "pearson", "top": 20, "bagging": True},
    "mlp": {"model": "mlp", "pca": True, "screen": "pearson", "top": 20, "epochs": 120},
    "mlp-ridge": {"model": "mlp-ridge"},
    "autoencoder": {"model": "autoencoder", "screen": "pearson", "top": 20},
    "average": {"model": "average", "learners": ("catboost", "ridge")},
    **{
        f"under {name}": {"second_level": name, "epochs": 150}
        for name in ("ridge", "elastic-net", "catboost", "mlp", "mlp-ridge", "autoencoder")
    },
}


def test_each_fits_screen_is_that_of_its_own_samples():
    betas, ages = toy()
    betas[0], betas[1] = 0.5, betas[1].round(1)
    training = training_of(betas, ages)
    passed = [screens.screened(training, "f-test", None, 0.05, adjust) for adjust in (False, True)]
    top, information = screens.screened(training, "pearson", 25, None), screens.mutual_information(training)

    def bins(values):
        return (values[:, None] >= np.sort(values)[np.arange(1, 8) * len(values) // 8]).sum(axis=1)

    assert not information[:, 0].any() and not top[:, 0].any()
    for fit, mask in enumerate(training.masks):
        statistic, p_values = f_regression(betas[1:, mask].T.astype(float), ages[mask])
        np.testing.assert_array_equal(passed[0][fit, 1:], p_values < 0.05)
        np.testing.assert_array_equal(passed[1][fit, 1:], false_discovery_control(p_values) <= 0.05)
        assert set(np.flatnonzero(top[fit, 1:])) == set(np.argsort(-statistic)[:25])
        slow = [
            mutual_info_score(bins(row)[mask], bins(ages)[mask]) - 49 / (2 * mask.sum())
            for row in betas[1:30]
        ]
        np.testing.assert_allclose(information[fit, 1:30], np.maximum(slow, 0), atol=1e-12)
    assert screens.screened(training, "pearson", None, 0.999).sum(axis=1).tolist() == [1] * 5


def test_medians():
    betas, _ = toy(gaps=0.3)
    np.testing.assert_allclose(medians(betas), np.nanmedian(betas, axis=1), rtol=1e-6)


def test_a_pc_clock_is_an_elastic_net_on_components_refitted_in_each_fold():
    betas, ages = toy()
    training, z = training_of(betas, ages), z_scores(betas).T
    (member,) = learn(training, Recipe("elastic-net", pca=True, components=12))
    penalty, whole = member.tuning.penalties[member.tuning.best], member.linear
    for mask in training.masks:
        pca, spread = PCA(12, whiten=True, svd_solver="full").fit(z[mask]), ages[mask].std()
        scores = pca.transform(z) * np.sqrt(mask.sum() / (mask.sum() - 1))
        net = ElasticNet(penalty / spread, l1_ratio=0.5, tol=1e-12).fit(scores[mask], ages[mask] / spread)
        found = z @ whole.coefficients + whole.intercept if mask.all() else member.out_of_fold
        shown = ~mask | mask.all()
        np.testing.assert_allclose(found[shown], spread * net.predict(scores)[shown], atol=2e-3)


@pytest.mark.parametrize(
    ("kernel", "name", "gamma"), [("rbf", "rbf", 1 / 1200), ("polynomial", "poly", 1 / 300)]
)
def test_kernel_components_match_scikit_learn(monkeypatch, kernel, name, gamma):
    monkeypatch.setattr(components, "PENALTIES", np.array([0.1]))
    betas, ages = toy(70)
    training = training_of(betas[:, :60], ages[:60])
    z = ((betas - training.means[:, None]) / training.scales[:, None]).T
    scores = KernelPCA(15, kernel=name, gamma=gamma, degree=2).fit(z[:60]).transform(z)
    found = components.kernel_ages(training, as_matrix(betas[:, 60:]), kernel, "ridge", 15, 0.5)
    np.testing.assert_allclose(found, Ridge(0.1).fit(scores[:60], ages[:60]).predict(scores[60:]), atol=2e-3)


@pytest.mark.parametrize("classify", [False, True])
def test_exported_trees_predict_as_catboost_does(monkeypatch, tmp_path, classify):
    import catboost

    monkeypatch.chdir(tmp_path)
    fitted, fit = [], catboost.CatBoost.fit
    monkeypatch.setattr(catboost.CatBoost, "fit", lambda model, *data: fitted.append(fit(model, *data)))
    betas, ages = toy(90, 12)
    x = betas.T.copy()
    arrays, shares = trees.fit_trees(
        x[:60], (ages[:60] > 45) * 1.0 if classify else ages[:60], 30, 0, classify
    )
    np.testing.assert_allclose(trees.apply_trees(arrays, x), fitted[0].predict(x, "RawFormulaVal"), atol=1e-9)
    assert shares.sum() == pytest.approx(1)
    assert not list(tmp_path.iterdir())


def test_a_networks_slopes_are_its_derivatives():
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in [(3, 6), (6, 4), (4, 1)]]
    x = rng.normal(size=(20, 3))
    steps = [
        (networks.forward(layers, x + 1e-7 * unit) - networks.forward(layers, x)).mean() for unit in np.eye(3)
    ]
    np.testing.assert_allclose(networks.mean_slopes(layers, x), np.array(steps) / 1e-7, atol=1e-5)


@pytest.mark.parametrize("stage", STAGES)
def test_no_stage_leaks_and_each_learns_and_survives_saving(stage, tmp_path):
    cohort = ck.clock.simulate(90, 100, strong=0.3, missing=0.03, studies=1, seed=2)
    betas, sheet = cohort.betas, cohort.samples.assign(fold=np.arange(90) % 2)
    options = SMALL | STAGES[stage] | {"folds": "fold", "inner_folds": 2, "jobs": 1}
    result = ck.fit_clock(betas, sheet, **options)
    assert result.glance()["mae"][0] < 0.85 * (sheet["age"] - sheet["age"].median()).abs().mean()

    # Sample 0 is in fold 0. Its fold's ages, and the values of the others in it, must not matter to it.
    changed, held = betas.copy(), sheet["fold"] == 0
    changed.iloc[:, 2::2] = 1 - changed.iloc[:, 2::2]
    again = ck.fit_clock(changed, sheet.assign(age=sheet["age"].where(~held, 100 - sheet["age"])), **options)
    assert again.augment()["predicted_age"][0] == pytest.approx(
        result.augment()["predicted_age"][0], abs=1e-9
    )

    result.save(tmp_path / "model.npz")
    new = cohort.new_samples(8).betas
    loaded = ck.load(tmp_path / "model.npz").predict(new.iloc[:, ::-2])
    np.testing.assert_allclose(loaded["predicted_age"], result.predict(new)["predicted_age"][::-2], atol=1e-4)


@pytest.mark.parametrize("model", ["ridge", "elastic-net", "catboost"])
def test_inner_folds_choose_probes_without_their_held_out_ages(model):
    betas, ages = toy(80, 3000)
    ages = np.random.default_rng(1).permutation(ages)
    recipe = Recipe(model, "pearson", 30, **SMALL)
    (member,) = learn(restrict(training_of(betas, ages), recipe), recipe)
    assert np.abs(member.out_of_fold - ages).mean() > 0.9 * np.abs(ages - np.median(ages)).mean()


def test_a_bagged_learner_is_the_mean_of_its_fold_models():
    betas, ages = toy(50, 20)
    matrix, folds, recipe = as_matrix(betas), np.arange(50) % 2, Recipe("catboost", bagging=True, trees=10)
    trained = train_clock(prepare(matrix, ages, folds, recipe), recipe)
    halves = [
        CatBoostClock(10, random_state=k + 1).fit(betas.T[folds != k], ages[folds != k]) for k in (0, 1)
    ]
    expected = np.mean([half.predict(betas.T) for half in halves], axis=0)
    np.testing.assert_allclose(apply_clock(trained.clock, matrix).predicted, expected, atol=1e-3)


def test_voters_join_the_disease_model_without_leaking(tmp_path):
    cohort = ck.clock.simulate(100, 100, strong=0.1, cases=0.5, studies=1)
    sheet, betas = cohort.samples.assign(fold=np.arange(100) % 2), cohort.betas.copy()
    betas.iloc[:10] = betas.iloc[:10] * np.where(sheet["disease"] == "control", 1, 0.8).astype(np.float32)
    options = SMALL | {"model": "ridge", "voting": ("catboost", "mlp"), "folds": "fold", "inner_folds": 2}
    result = ck.fit_clock(betas, sheet, **options)
    (column,) = [name for name in result.augment() if name.startswith("risk")]
    assert result.evaluation.risks["auc"][0] > 0.9
    swapped = sheet["disease"].where(sheet["fold"] == 1, np.roll(sheet["disease"], 2))
    again = ck.fit_clock(betas, sheet.assign(disease=swapped), **options)
    np.testing.assert_allclose(again.augment()[column][::2], result.augment()[column][::2], atol=1e-9)
    result.save(tmp_path / "model.npz")
    loaded = ck.load(tmp_path / "model.npz")
    assert [voter.kind for voter in loaded.model.risks[0].ensemble.nonlinear] == ["trees", "network"]
    np.testing.assert_allclose(loaded.predict(betas)[column], result.predict(betas)[column])


@pytest.mark.parametrize(
    "estimator", [CatBoostClock(15), MLPClock((16,), epochs=50), AutoencoderClock((16,), epochs=3)], ids=repr
)
def test_scikit_learns_estimator_checks(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 10}, "needs a screen"),
        ({"screen": "pearsn"}, "must be one of"),
        ({"screen": "f-test", "threshold": 5}, "between 0 and 1"),
        ({"model": "ridge", "learners": ["mlp"]}, "stack or average"),
        ({"hidden": (10**6,)}, "5,000"),
        ({"model": "catboost"}, r'pip install "\S+\[boost\]'),
        ({"voting": "mlp"}, r'pip install "\S+\[neural\]'),
    ],
)
def test_refusals(monkeypatch, options, message):
    for extra in ("catboost", "optax"):
        monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ck.InputError, match=message):
        Recipe(**options)
