"""clock fit and clock predict, their reports, and a model saved in format 1."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.cli import clock as commands

FIXTURES = Path(__file__).parent / "format_1"
QUICK = ("--folds", 2, "--inner-folds", 3)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    cohort = ck.clock.simulate(100, 150, strong=0.2, studies=2, cases=0.4)
    ids = [f"{number:03}" for number in range(100)]
    cohort.betas.set_axis(ids, axis=1).to_csv(folder / "betas.csv")
    sheet = cohort.samples.assign(sample_id=ids)
    sheet["disease"] = sheet["disease"].where(sheet["disease"] == "control", "=<b>$x$")
    sheet.to_csv(folder / "samples.csv", index=False)
    return folder / "betas.csv", folder / "samples.csv"


def test_fit_then_predict(cli, files, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "_WORTH_RESUMING", 0)
    done = cli("clock", "fit", *files, *QUICK, "--out", tmp_path / "fit")
    assert done.status == 0, done.err
    assert "nested cross-validation" in " ".join(done.out.split())
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]
    page = (tmp_path / "fit" / "report.html").read_text()
    assert "=&lt;b&gt;$x$" in page
    assert "=<b>" not in page
    expected = ck.fit_clock(*files, folds=2, inner_folds=3)
    subjects = pd.read_csv(tmp_path / "fit" / "subjects.csv", dtype={"sample_id": str})
    assert subjects["sample_id"][7] == "007"
    np.testing.assert_allclose(subjects["predicted_age"], expected.augment()["predicted_age"])
    assert json.loads((tmp_path / "fit" / "run.json").read_text())["settings"]["folds"] == 2

    done = cli(
        "clock",
        "predict",
        tmp_path / "fit" / "elastic_net.npz",
        files[0],
        "--submission",
        "--out",
        tmp_path / "new",
    )
    assert done.status == 0, done.err
    ages = expected.elastic_net().predict(files[0])["predicted_age"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "new" / "subjects.csv")["predicted_age"], ages)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "new" / "submit.txt")["age"], ages.clip(0), atol=0.0051)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "{betas}", "{samples}", "--age", "agee"), "age"),
        (("fit", "absent.csv", "{samples}"), "does not exist"),
        (("fit", "{betas}"), "sample sheet is needed"),
        (("fit", "{betas}", "{samples}", "--folds", "1"), "folds must be"),
        (("predict", "horvath", "{betas}"), "horvath2013"),
        (("predict", "hannum2013", "{betas}"), "cg"),
    ],
)
def test_bad_input_gives_one_line_and_no_folder(cli, files, tmp_path, arguments, message):
    done = cli(
        "clock",
        *(each.format(betas=files[0], samples=files[1]) for each in arguments),
        "--out",
        tmp_path / "out",
    )
    assert done.status == 2
    assert message in done.err
    assert len(done.err.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_loaded_published_and_ageless_results_have_reports(files, tmp_path):
    ck.fit_clock(*files, validate=False, inner_folds=3, model="ridge").save(tmp_path / "model.npz")
    loaded = ck.load(tmp_path / "model.npz")
    results = [loaded, loaded.apply(files[0]), loaded.recalibrate(*files), ck.clock.load_clock("horvath2013")]
    for result in results:
        result.report(tmp_path / "report.tex", language="zh")
        assert "The clock reads" in repr(result)
    assert loaded.plot("tuning").axes[0].get_xscale() == "log"
    with pytest.raises(ck.InputError, match="saved model"):
        loaded.plot("ages")


@pytest.mark.parametrize("name", ["stack", "elastic_net", "recalibrated", "nonlinear"])
def test_a_format_1_model_predicts_as_it_did(name):
    expected = pd.read_csv(FIXTURES / f"{name}_predictions.csv")
    found = ck.load(FIXTURES / f"{name}.npz").predict(
        FIXTURES / "new_betas.csv", FIXTURES / "new_samples.csv"
    )
    numbers = expected.select_dtypes("float").columns
    np.testing.assert_allclose(found[numbers], expected[numbers], rtol=1e-5, atol=1e-4)
    assert found["reason"].tolist() == expected["reason"].fillna("").tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_memory_budget_holds_while_streaming_a_store(tmp_path):
    rng, n, probes = np.random.default_rng(0), 500, 120_000
    ages, betas = rng.uniform(20, 80, n), rng.random((probes, n), dtype=np.float32) / 2
    betas[:50] += ages / 200
    ids = [f"s{i}" for i in range(n)]
    ck.clock.import_matrix((betas, [f"cg{j:08}" for j in range(probes)], ids), tmp_path / "betas.store")
    pd.DataFrame({"sample_id": ids, "age": ages}).to_csv(tmp_path / "samples.csv", index=False)
    ck.fit_clock(
        (betas[:100], [f"cg{j:08}" for j in range(100)], ids), tmp_path / "samples.csv", validate=False
    )
    code = (
        "import cohortkit as ck; ck.fit_clock('betas.store', 'samples.csv', validate=False, inner_folds=2, "
        "memory='600MB'); print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    assert int(peak.stdout) * 1024 < 600e6
