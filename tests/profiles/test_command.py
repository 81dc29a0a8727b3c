import pandas as pd
import pytest


@pytest.fixture
def file(people, tmp_path):
    people.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_a_run_can_be_reselected_and_named_without_a_refit(cli, file, scales, fitted, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    done = cli("profiles", file, *scales, "--classes", 1, 2, 3, 4, "--outcomes", "score", "--out", first)
    assert done.status == 0, done.err
    assert "BIC favours 3 profiles" in done.out
    assert pd.read_csv(first / "models.csv").bic.tolist() == pytest.approx(fitted.glance().bic.tolist())
    done = cli(
        "profiles",
        file,
        "--saved",
        first / "model.npz",
        "--select",
        2,
        "--names",
        "calm",
        "tense",
        "--out",
        second,
    )
    assert done.status == 0, done.err
    assert set(pd.read_csv(second / "subjects.csv").profile) == {"calm", "tense"}
    assert len(pd.read_csv(second / "terms.csv").query("term == 'score'")) == 2
    assert (
        cli("profiles", file, "--saved", first / "model.npz", "--starts", 9, "--out", tmp_path / "no").status
        == 2
    )


def test_a_wrong_column_gives_one_line_and_no_folder(cli, file, tmp_path):
    done = cli("profiles", file, "intrest", "--out", tmp_path / "out")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "'interest'" in done.err
    assert not (tmp_path / "out").exists()


def test_simulate_writes_the_truth_too(cli, tmp_path):
    assert cli("simulate", "profiles", "--n", 50, "--out", tmp_path / "out").status == 0
    assert set(pd.read_csv(tmp_path / "out" / "data.csv").true_profile) == {1, 2, 3}
