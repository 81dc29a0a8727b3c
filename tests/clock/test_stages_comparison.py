"""The comparison, the study and the commands around them."""

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.clock import Recipe, compare, simulate
from cohortkit.clock._comparison import traps
from cohortkit.clock._stages.fills import Masked, Prefilled
from tests.clock.helpers import as_matrix

COHORT = simulate(80, 150, strong=0.2, replicates=0.2, studies=1)
FOLDS = {"folds": 2, "inner_folds": 3}


def test_a_comparison_gives_each_pipeline_the_error_of_its_own_fit():
    stages = [{"model": "ridge"}, {"model": "catboost", "trees": 10, "select": "elastic-net"}]
    models = [Recipe(**each) for each in stages]
    table = compare(COHORT.betas, COHORT.samples, models=models, parts="learners", **FOLDS).tables["learners"]
    fitted = [
        ck.fit_clock(COHORT.betas, COHORT.samples, **each, **FOLDS).glance()["mae"][0] for each in stages
    ]
    np.testing.assert_allclose(table["mae"][:2], fitted, atol=1e-4)
    assert table["difference"][1] == pytest.approx(fitted[1] - fitted[0], abs=1e-4)
    assert table["pipeline"].tolist() == [
        "ridge",
        "selected by elastic net, CatBoost",
        "median age, for everyone",
    ]


def test_an_unknown_option_is_named():
    with pytest.raises(ck.InputError, match="no option 'model'"):
        compare(COHORT.betas, COHORT.samples, model="ridge")


def test_the_commands_from_simulation_to_comparison(cli, tmp_path):
    data, store, out = tmp_path / "data", tmp_path / "store", tmp_path / "out"
    options = ["--n", 80, "--probes", 150, "--strong", 0.2, "--layout", "competition", "--test", 5]
    assert cli("simulate", "clock", *options, "--out", data).status == 0
    assert list(pd.read_csv(data / "testmap.csv"))[1:] == ["sample_id", "gender"]
    assert "150 probes, 80 samples" in cli("clock", "import", data / "traindata.csv", "--out", store).out
    refused = cli("clock", "import", data / "trainmap.csv", "--out", tmp_path / "other")
    assert (refused.status, refused.err.count("\n"), (tmp_path / "other").exists()) == (2, 1, False)

    options = ["--models", "ridge", "rbf", "--folds", 2, "--inner-folds", 2]
    run = cli("clock", "compare", store, data / "trainmap.csv", *options, "--out", out)
    assert run.status == 0, run.err
    fills = pd.read_csv(out / "fills.csv").query("probes == 150").set_index("fill")
    assert fills["cell_rmse"].idxmin() in ("training mean", "training median")
    assert fills["difference_low"]["zero"] > 0
    curve = pd.read_csv(out / "learning_curve.csv").query("pipeline == 'ridge'")
    assert curve["samples"].tolist() == [10, 20, 30, 40]
    assert curve["mae"].iloc[-1] == pytest.approx(pd.read_csv(out / "learners.csv")["mae"][0])
    assert len(list((out / "figures").glob("*.png"))) == 5


def test_hidden_and_prefilled_cells_do_not_depend_on_the_view():
    values = np.tile(np.arange(200, dtype=np.float32), (50, 1))
    masked = Masked(as_matrix(values), 0.1, 0)
    whole = masked.read(0, 50)
    assert np.isnan(whole).mean() == pytest.approx(0.1, abs=0.01)
    np.testing.assert_array_equal(masked.select([7, 3], [5, 150]).read(0, 2), whole[np.ix_([7, 3], [5, 150])])
    np.testing.assert_array_equal(Prefilled(masked, "zero").read(0, 50), np.nan_to_num(whole))
    inner = Prefilled(masked, "interpolate").select(samples=np.arange(10, 190)).read(0, 50)
    np.testing.assert_array_equal(inner, values[:, 10:190])


def test_the_study_shows_the_traps(monkeypatch):
    monkeypatch.setattr(traps, "find_spec", lambda _: None)
    errors = ck.clock.study(2, n=60, probes=600, jobs=1).tables["errors"].set_index("trap")
    shuffled = errors.loc["The same, with ages shuffled"]
    assert shuffled["classic_claimed"] < 0.85 * shuffled["classic_true"]
    assert shuffled["sound_claimed"] > shuffled["classic_claimed"]
    for trap in (
        "F-test keeps p above the threshold",
        "Gaps filled with 0",
        "PCA by block, refitted on test data",
    ):
        assert errors["classic_true"][trap] > 1.15 * errors["sound_true"][trap]
