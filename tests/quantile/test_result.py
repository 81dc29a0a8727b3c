"""Tables, predictions, saved models, reports and the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cohortkit as ck
from cohortkit.quantile import simulate, study
from cohortkit.report import Table

FORMULA = "Surv(log(time), status) ~ z1 + z2 + vc(x, by=u)"
NEW = pd.DataFrame({"z1": [0, 1, 1], "z2": [0.0, 3.0, np.nan], "x": [1.0, 1.0, 0.0], "u": [0.3, 0.25, 0.5]})


@pytest.fixture(scope="module")
def data():
    data = simulate(300, follow_up="entry-date")
    return data.assign(z2=data["z2"].mask(data["id"] <= 3), horizon="theirs")


@pytest.fixture(scope="module")
def result(data):
    return ck.fit_quantile(FORMULA, data, bootstrap=60)


def test_tidy_gives_time_ratios_for_a_log_time_only(data, result):
    table = result.tidy()
    assert table["term"].tolist()[:4] == ["z1", "z2", "vc(x, by=u)", "Intercept[0.167]"]
    np.testing.assert_allclose(table["time_ratio_low"][:3], np.exp(table["conf_low"][:3]))
    assert "time_ratio" not in ck.fit_quantile("Surv(y, status) ~ z1", data, bootstrap=0).tidy()


def test_augment_keeps_every_row_in_order(data, result):
    table = result.augment()
    assert table["id"].equals(data["id"])
    assert table["used"].tolist() == [False] * 3 + [True] * 297
    assert (table["horizon_input"] == "theirs").all()
    known = table.dropna(subset=["status", "z2"])
    assert known["working_status"].equals(known["status"])
    assert "z2 is blank: 3" in repr(result)


def test_complete_case_counts_the_rows_that_it_drops(data):
    with pytest.warns(ck.StatisticalWarning, match="biases"):
        result = ck.fit_quantile(FORMULA, data, method="complete-case", bootstrap=0)
    complete = data[["z2", "status"]].notna().all(axis=1)
    assert result.augment()["used"].tolist() == complete.tolist()
    assert result.rows.used == result.glance()["n"][0] == complete.sum()


def test_predictions_are_the_draws_combined(result):
    predicted = result.predict(NEW, scale="outcome")
    draws = result.subjects.fitted.draws
    row = np.concatenate([[0, 0], result.model.curves[0].basis(np.array([0.3]))[0], [1, 0, 0, 0, 0]])
    first = predicted.iloc[0]
    assert first["estimate"] == pytest.approx(row @ result.model.coefficients)
    assert first["conf_high"] - first["estimate"] == pytest.approx(1.959964 * np.nanstd(draws @ row, ddof=1))
    np.testing.assert_allclose(result.predict(NEW)["estimate"], np.exp(predicted["estimate"]))
    assert predicted["estimate"][:5].is_monotonic_increasing
    assert predicted["beyond_horizon"][[0, 5]].tolist() == [False, True]
    assert predicted.query("row == 2")["estimate"].isna().all()


def test_a_curve_is_held_at_its_boundary(data, result):
    with pytest.warns(ck.StatisticalWarning, match="held at its boundary"):
        outside = result.predict(NEW.assign(u=7.0))
    at_boundary = result.predict(NEW.assign(u=data["u"][3:].max()))
    pd.testing.assert_frame_equal(outside[["estimate", "conf_low"]], at_boundary[["estimate", "conf_low"]])


def test_a_saved_model_answers_the_same_and_holds_no_subject(result, tmp_path):
    result.save(tmp_path / "model.npz")
    loaded = ck.load(tmp_path / "model.npz")
    for question in (
        lambda r: r.tidy(),
        lambda r: r.glance(),
        lambda r: r.predict(NEW),
        lambda r: r.augment(NEW),
    ):
        pd.testing.assert_frame_equal(question(loaded), question(result))
    with np.load(tmp_path / "model.npz") as arrays:
        assert not any({297, 300} & set(array.shape) for array in arrays.values())
    assert repr(loaded) == repr(result)
    assert "Censored quantile regression" in repr(loaded.document())
    for needs_rows in (loaded.augment, loaded.sensitivity):
        with pytest.raises(ck.InputError, match="no subject's row"):
            needs_rows()


def test_a_model_of_format_1_still_opens():
    folder = Path(__file__).parent / "format_1"
    predicted = ck.load(folder / "model.npz").predict(NEW)
    pd.testing.assert_frame_equal(predicted, pd.read_csv(folder / "predicted.csv"), rtol=1e-9)


def test_the_findings_give_the_size_of_a_varying_effect(data):
    arms = data.assign(arm=np.where(data["z1"] == 1, "new", "old"))
    fit = ck.fit_quantile("Surv(log(time), status) ~ vc(arm, by=u) + s(z2)", arms, bootstrap=0, knots=1)
    ratio = fit.tidy().query("kind == 'curve mean'")["time_ratio"].item()
    expected = (
        f"compared with new, is associated with a time ratio of {ratio:.3f}. That is its average over u."
    )
    assert sum(str(item).endswith(expected) for item in fit.document().sections[0].blocks[0].items) == 1


def test_the_findings_say_when_survivors_could_be_blank(data, result):
    assert "survivors included" in str(result.document().sections[0].blocks[0].items)
    marked = ck.fit_quantile(FORMULA, data.assign(died=data["status"] != 0), eligible="died", bootstrap=0)
    assert "survivors included" not in repr(marked.document())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(y, status) ~ 1", {}),
        ("Surv(y, status) ~ C(z1) * z2 + s(u)", {"levels": [0.3], "horizon": None, "bootstrap": 0}),
        (FORMULA, {"method": "complete-case", "strata": "z1", "cluster": "id", "weights": "id", "knots": 0}),
        ("Surv(y, status_true) ~ z1", {"method": "calibration", "status_model": "rich", "horizon": 1.0}),
    ],
)
def test_every_kind_of_fit_reports(data, formula, options, tmp_path):
    result = ck.fit_quantile(formula, data, **{"bootstrap": 10} | options)
    result.report(tmp_path / "report.html", language="zh")
    assert "删失分位数回归" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "nan" not in repr(result.document()).lower().split()


def test_plots_go_on_the_users_axes(result):
    axes = Figure().subplots()
    assert result.plot(ax=axes) is axes.figure
    np.testing.assert_allclose(axes.lines[1].get_ydata(), result.curves()["estimate"])
    assert result.plot("sensitivity", terms=["z2"]).axes[0].get_title(loc="left") == "z2"


def test_the_command_line_gives_the_same_numbers(cli, tmp_path):
    assert cli("simulate", "quantile", "--n", 200, "--out", tmp_path / "data").status == 0
    path, options = tmp_path / "data" / "data.csv", {"levels": [0.25, 0.5], "horizon": 3.0, "knots": 1}
    arguments = ["--levels", 0.25, 0.5, "--horizon", 3, "--knots", 1, "--bootstrap", 20]
    assert cli("quantile", path, FORMULA, *arguments, "--out", tmp_path / "fit").status == 0
    expected = ck.fit_quantile(FORMULA, simulate(200), bootstrap=20, **options).tidy()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "fit" / "terms.csv"), expected, rtol=1e-7)
    written = {file.name for file in (tmp_path / "fit").iterdir()}
    assert written >= {
        "report.html",
        "models.csv",
        "subjects.csv",
        "model.npz",
        "run.json",
        "sensitivity.csv",
    }

    refused = cli("quantile", path, FORMULA, "--horizon", "soon", "--out", tmp_path / "refused")
    assert (refused.status, "--horizon must be" in refused.err) == (2, True)
    assert not (tmp_path / "refused").exists()


def test_the_study_covers_36_cells_and_judges_four_conclusions():
    document = study(4, jobs=1)
    cells = document.tables["cells"]
    assert len(cells) == 36 * 6
    assert cells.groupby("n")["rmse_b2"].mean().is_monotonic_decreasing
    assert len(next(document.blocks(Table)).frame) == 4


def test_a_polynomial_term_is_not_called_a_slope():
    result = ck.fit_quantile("Surv(y, status) ~ z1 + poly(z2, 2)", simulate(200), bootstrap=0)
    assert "One unit more of z2" not in str(result.document())


def test_a_descent_that_runs_out_of_rounds_says_so(monkeypatch):
    data = simulate(300, follow_up="early-end")
    assert ck.fit_quantile(FORMULA, data, bootstrap=0).glance()["converged"][0]
    monkeypatch.setattr("cohortkit.quantile._capped.ROUNDS", 0)
    with pytest.warns(ck.ConvergenceWarning):
        assert not ck.fit_quantile(FORMULA, data, bootstrap=0).glance()["converged"][0]


def test_a_path_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ck.fit_quantile("Surv(y, status) ~ z1", simulate(100), bootstrap=0).save("~/model.npz")
    assert (tmp_path / "model.npz").exists() and ck.load("~/model.npz").rows.used == 100
