"""The demo's joined cohort, and what every command promises."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.cli import run
from cohortkit.cli._invocation import Invocation

WHOLE_FOLDER = {"report.html", "report.docx", "tables.xlsx", "tables.tex", "model.npz", "figures", "run.json"}
WHOLE_FOLDER |= {"terms.csv", "models.csv", "subjects.csv"}
HAZARD = ["hazard", "data/samples.csv", "Interval(last_well, first_ill) ~ smoker", "--model", "weibull"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workflow") / "demo"
    assert run(["demo", "--out", str(folder), "--language", "zh"]) == 0
    return folder


@pytest.fixture
def project(demo, tmp_path, monkeypatch):
    shutil.copytree(demo / "data", tmp_path / "project/data")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.mark.parametrize("analysis", ck.ANALYSES)
def test_each_step_writes_a_whole_chinese_folder_that_names_nobody(demo, analysis):
    folder = demo / analysis
    assert f'href="{analysis}/report.html"' in (demo / "index.html").read_text(encoding="utf-8")
    assert {path.name for path in folder.iterdir()} >= WHOLE_FOLDER
    page = re.sub(r"base64,[^\"]+", "", (folder / "report.html").read_text(encoding="utf-8"))
    assert "主要结果" in page and "基线特征" in page
    ids = pd.read_csv(demo / "data/samples.csv")["sample_id"]
    assert pd.read_csv(folder / "subjects.csv")["sample_id"].equals(ids)
    with np.load(folder / "model.npz") as arrays:
        saved = "".join(f"{arrays[name].tobytes()}{arrays[name].tolist()}" for name in arrays)
        assert all(len(ids) not in arrays[name].shape for name in arrays)
    assert not any(name in page or name in saved for name in ids)


def test_the_steps_recover_the_truth(demo):
    truth, found = pd.read_csv(demo / "data/truth.csv"), pd.read_csv(demo / "quantile/subjects.csv")
    assert np.corrcoef(truth["ageing"], found["acceleration"])[0, 1] > 0.7
    assert ((found["profile"] == 2) == truth["frail"]).mean() > 0.88
    slope = ck.load(demo / "quantile/model.npz").tidy().set_index("term").loc["acceleration"]
    assert slope["conf_low"] < -0.05 < slope["conf_high"] < 0


@pytest.mark.parametrize("analysis", ["quantile", "hazard", "profiles"])
def test_a_saved_model_predicts_the_same_in_a_new_process(demo, analysis, tmp_path):
    new = ck.read_table(demo / "hazard/subjects.csv").head(5)
    new.to_csv(tmp_path / "new.csv", index=False)
    times = {"times": [2.0, 5.0]} if analysis == "hazard" else {}
    command = ["predict", demo / analysis / "model.npz", "new.csv", "--out", "out"]
    command += ["--times", "2", "5"] if times else []
    subprocess.run([sys.executable, "-m", "cohortkit", *command], cwd=tmp_path, check=True)
    expected = ck.load(demo / analysis / "model.npz").predict(new, **times).select_dtypes(float)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/predictions.csv")[expected.columns], expected)
    assert set(pd.read_csv(tmp_path / "out/subjects.csv")["sample_id"]) == set(new["sample_id"])


@pytest.mark.parametrize("analysis", ck.ANALYSES)
def test_a_rerun_on_one_core_agrees(demo, cli, analysis):
    finished = cli("rerun", demo / analysis, "--jobs", 1)
    assert finished.status == 0 and "numbers agree" in finished.out


def test_a_rerun_takes_nothing_from_stored_stages_and_uses_its_own_cores(tmp_path):
    def again(*arguments):
        invocation = Invocation.parse(["clock", *arguments, "--jobs", "2", "--out", "first"])
        return invocation.redirected(out=tmp_path, jobs=1, scheduler=None).options

    assert again("fit", "betas.csv", "samples.csv", "--resume", "stages")["resume"] is None
    assert again("predict", "model.npz", "betas.csv")["jobs"] == 1


def test_a_run_on_standard_input_is_not_repeated(demo, project, cli, monkeypatch):
    with (project / "data/betas.csv.gz").open() as betas:
        monkeypatch.setattr(sys, "stdin", betas)
        assert cli("clock", "predict", demo / "clock/model.npz", "-", "--out", "first").status == 0
    assert "The input - was a pipe" in cli("rerun", "first").err


def test_a_workbook_names_the_limits_and_their_level(demo):
    sheets = pd.read_excel(demo / "hazard/tables.xlsx", None, header=1, engine="openpyxl")
    headers = pd.concat(sheets).columns.astype(str)
    assert "相对危险度，95% 置信下限" in headers and not headers.str.endswith("_low").any()


def test_a_rerun_follows_a_moved_project_and_names_a_changed_input(project, cli, monkeypatch):
    assert cli(*HAZARD, "--out", "out/first").status == 0
    record = json.loads((project / "out/first/run.json").read_text())
    assert record["settings"]["model"] == "weibull" and record["seed"] == 0
    assert str(project) not in json.dumps(record) and len(record["inputs"][0]["sha256"]) == 64
    monkeypatch.chdir(project.parent)
    moved = project.rename("moved")
    assert cli("rerun", "moved/out/first").status == 0
    data = pd.read_csv(moved / "data/samples.csv")
    data.loc[0, "smoker"] ^= 1
    data.to_csv(moved / "data/samples.csv", index=False)
    finished = cli("rerun", "moved/out/first")
    assert finished.status == 1 and "samples.csv has changed" in finished.err and "terms.csv" in finished.err
    (moved / "data/samples.csv").unlink()
    assert "samples.csv is missing" in cli("rerun", "moved/out/first").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["quantile", "data/samples.csv", "Surv(log(years), died) ~ smokr"], "smoker"),
        (["quantile", "absent.csv", "Surv(log(years), died) ~ smoker"], "absent.csv"),
        (["hazard", "data/samples.csv", "Interval(years, last_well) ~ age"], "row"),
        (["profiles", "data/samples.csv", "grip", "age"], "grip_kg"),
        (["clock", "fit", "absent.csv", "data/samples.csv"], "absent.csv"),
        (["predict", "data/samples.csv", "data/samples.csv"], "not a cohortkit model"),
        ([*HAZARD, "--by", "smoker", "--standardise", "smoker"], "--by or --standardise, not both"),
        ([*HAZARD, "--modle", "cox"], "--modle"),
    ],
)
def test_bad_input_gives_one_line_status_2_and_no_folder(project, cli, arguments, cause):
    finished = cli(*arguments, "--out", "out/run")
    assert (finished.status, finished.out, len(finished.err.splitlines())) == (2, "", 1)
    assert cause in finished.err and not (project / "out").exists()


def test_the_output_never_replaces_an_input(project, cli):
    assert cli(*HAZARD, "--out", "out").status == 0
    finished = cli("hazard", "out/subjects.csv", *HAZARD[2:], "--out", "out", "--overwrite")
    assert finished.status == 2 and "holds the input" in finished.err


@pytest.mark.parametrize(
    "command",
    [
        *("", "demo", "quantile", "hazard", "profiles", "predict", "pool", "rerun"),
        *(f"clock {name}" for name in ("", "import", "fit", "predict", "compare")),
        *(f"{group} {name}" for group in ("simulate", "study") for name in ("", *ck.ANALYSES)),
    ],
)
def test_every_help_has_an_example(cli, command):
    assert f"Example: cohortkit {command}".strip() in cli(*command.split(), "--help").out
