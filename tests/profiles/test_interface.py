"""Input, selection, saving and presentation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cohortkit as ck

OURS = ["used", "profile", "probability", "probability_1", "probability_2", "probability_3"]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"interest": 1.0}, {}, "'interest' is constant"),
        ({"interest": np.nan}, {}, "'interest' is blank"),
        ({"interest": np.inf}, {}, "infinite in rows"),
        ({}, {"indicators": ["intrest"]}, "'interest'"),
        ({}, {"indicators": ["age", "age"]}, "listed twice"),
        ({}, {"indicators": ["sex"]}, "list it under categorical"),
        ({}, {"indicators": []}, "at least one"),
        ({}, {"categorical": "id"}, "limit for categories"),
        ({}, {"indicators": "true_profile"}, "only 3 distinct rows"),
        ({}, {"classes": 0}, "from 1 to 30"),
        ({}, {"classes": range(1, 10**9)}, "from 1 to 30"),
        ({}, {"starts": 10**9}, "starts must be"),
        ({}, {"variances": "free"}, "equal, varying"),
        ({"w": -1}, {"weights": "w"}, "negative"),
        ({"w": 0.5}, {"weights": "w"}, "use sampling_weights"),
        ({}, {"sampling_weights": "age", "bootstrap": 9}, "bootstrap test"),
        ({}, {"cluster": "age", "errors": "information"}, "only robust"),
        ({}, {"outcomes": "interest"}, "is an indicator"),
        ({}, {"covariates": "agee"}, "'age'"),
        ({}, {"bound_variances": True, "covariances": "equal"}, "zero covariances"),
    ],
)
def test_bad_input_is_refused_with_its_cause(people, scales, changes, options, message):
    with pytest.raises(ck.InputError, match=message):
        ck.fit_profiles(people.assign(**changes), **{"indicators": scales, **options})


def test_too_many_parameters_are_refused():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 60))).add_prefix("x")
    with pytest.raises(ck.InputError, match="3,000 parameters"):
        ck.fit_profiles(data, list(data), covariances="varying")


def test_every_row_is_accounted_for(people, scales):
    data = people.assign(profile="mine", w=1.0).set_axis(people.index[::-1])
    data.loc[[5, 9], scales], data.loc[7, "w"], data.loc[8, "age"] = np.nan, np.nan, None
    result = ck.fit_profiles(data, scales, classes=3, weights="w", covariates="age", starts=10)
    table = result.augment()
    assert (result.rows.read, result.rows.used, result.covariate_effects().n[0]) == (400, 397, 396)
    assert table.index.equals(data.index)
    assert set(table.index[~table.used]) == set(table.index[table.profile.isna()]) == {5, 7, 9}
    assert (table.profile_input == "mine").all()
    assert "every indicator is blank: 2" in repr(result)


def test_prediction_needs_only_some_indicators_and_matches_the_fit(fitted, people, scales):
    assert_frame_equal(fitted.predict(people[scales])[OURS], fitted.augment()[OURS])
    new = pd.DataFrame(np.nan, range(2), scales).assign(anxiety=[4.5, np.nan])
    assert fitted.predict(new).profile.tolist() == [3, pd.NA]
    assert not fitted.predict(new[1:]).used.any()


def test_an_unseen_category_is_refused(people, scales):
    result = ck.fit_profiles(people, scales, categorical="sex", classes=2, starts=5)
    assert_frame_equal(
        result.predict(people[people.sex == "male"]).iloc[:, 1:],
        result.predict(people)[people.sex == "male"].iloc[:, 1:].reset_index(drop=True),
    )
    with pytest.raises(ck.InputError, match="'other'"):
        result.predict(people.assign(sex="other"))


def test_selecting_and_naming_need_no_refit(fitted, people, scales):
    chosen = fitted.select(2, "varying", names=["calm", "tense"])
    alone = ck.fit_profiles(
        people, scales, classes=2, variances="varying", covariates=["age", "sex"], outcomes=["score", "sex"]
    )
    assert_frame_equal(chosen.tidy().drop(columns="profile"), alone.tidy().drop(columns="profile"))
    assert set(chosen.augment().profile) == set(chosen.model.classification.names) == {"calm", "tense"}
    assert fitted.model.fit.classes == 3
    with pytest.raises(ck.InputError, match="3 different names"):
        fitted.select(names=["a", "a", "b"])
    with pytest.raises(ck.InputError, match="as a list"):
        fitted.select(names={1: "a", 2: "b", 3: "c"})
    with pytest.raises(ck.InputError, match="is an indicator"):
        fitted.outcome_means("interest")
    with pytest.raises(ck.InputError, match="Classes: 1, 2, 3, 4"):
        fitted.select(9)


def test_a_saved_model_answers_alike_and_holds_no_rows(fitted, people, tmp_path):
    fitted.save(tmp_path / "model.npz")
    loaded = ck.load(tmp_path / "model.npz")
    for question in ("tidy", "glance", "covariate_tests", "outcome_tests", "error_matrix", "logits"):
        assert_frame_equal(getattr(loaded, question)(), getattr(fitted, question)())
    assert_frame_equal(loaded.augment(people), fitted.augment())
    assert_frame_equal(loaded.select(2, data=people).tidy(), fitted.select(2).tidy())
    assert_frame_equal(loaded.select(2).predict(people), fitted.select(2).predict(people))
    loaded.report(tmp_path / "report.html")
    with np.load(tmp_path / "model.npz") as arrays:
        assert all(len(people) not in arrays[name].shape for name in arrays)
    with pytest.raises(ck.InputError, match="data="):
        loaded.augment()
    with pytest.raises(ck.InputError, match="not the rows"):
        loaded.select(2, data=people[1:])


@pytest.mark.parametrize("name", ["mixed", "covariances", "bounded"])
def test_a_format_1_model_still_opens(name):
    folder = Path(__file__).parent / "format_1"
    loaded = ck.load(folder / f"{name}.npz")
    for answer, kind in ((loaded.predict(folder / "new.csv"), "predictions"), (loaded.tidy(), "terms")):
        stored = pd.read_csv(folder / f"{name}_{kind}.csv")
        assert_frame_equal(answer[stored.columns], stored, check_dtype=False)
    assert loaded.glance().bootstrap_draws.max() == (19 if name == "mixed" else 0)


def test_clusterings_are_compared_on_the_same_rows(fitted):
    table, labels = fitted.compare_clustering().set_index("method"), fitted.clusters()
    assert table.agreement["Ward"] == (labels["Ward"] == labels["profiles"]).mean()
    assert table.misclassification["profiles"] == pytest.approx(
        (fitted.augment().eval("profile != true_profile")).mean()
    )
    assert not table.sampled.any()


@pytest.mark.parametrize("kind", ["profiles", "criteria", "densities", "dendrogram"])
def test_each_plot_draws_on_the_users_axes(fitted, kind):
    from matplotlib.figure import Figure

    axes = Figure().subplots()
    assert fitted.plot(kind, ax=axes) is axes.figure
    assert axes.lines
    assert axes.get_ylabel()


@pytest.mark.parametrize("classes", [1, 2])
def test_users_text_stays_text_in_the_report(people, tmp_path, classes):
    data = people.rename(columns={"interest": "<script>", "enjoyment": "$x$ {y}"})
    result = ck.fit_profiles(
        data, ["<script>", "$x$ {y}"], categorical="sex", classes=classes, outcomes="score", starts=5
    )
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "$x$ {y}" in page
