"""Each command on files as people keep them: the clean file's numbers, or one line that names the cause."""

import csv
import html
import io
import zipfile
from dataclasses import dataclass

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from cohortkit import read_table

N = 90
BLANK_ROW = 4


@dataclass(frozen=True)
class Command:
    """A command line, with {table} and {matrix} for its files, and the column of numbers that it needs."""

    words: tuple[str, ...]
    number: str

    def run(self, cli, table, out, *more, matrix=None, rename=None):
        words = [
            word.format(table=table, matrix=matrix or table.with_name("betas.csv")) for word in self.words
        ]
        for old, new in (rename or {}).items():
            words = [word.replace(old, new) for word in words]
        return cli(*words, "--out", out, "--jobs", 1, *more)


COMMANDS = {
    "quantile": Command(
        ("quantile", "{table}", "Surv(log(time), died) ~ score + arm", "--bootstrap", "20"), "score"
    ),
    "hazard": Command(
        ("hazard", "{table}", "Interval(left, right) ~ score + arm", "--model", "weibull"), "score"
    ),
    "profiles": Command(
        ("profiles", "{table}", "score", "marker", "--classes", "2", "--starts", "10", "--covariates", "arm"),
        "score",
    ),
    "clock": Command(("clock", "fit", "{matrix}", "{table}", "--model", "ridge", "--folds", "3"), "age"),
}


def cohort():
    """Simulated subjects who serve every command, and their methylation."""
    random = np.random.default_rng(0)
    group, arm = np.arange(N) % 2, random.integers(0, 2, N)
    score = random.normal(4 * group, 1)
    onset = np.exp(1.5 + 0.1 * score + 0.3 * arm + random.normal(0, 0.4, N))
    table = pd.DataFrame(
        {
            "sample_id": [f"{row:03}" for row in range(1, N + 1)],
            "time": np.minimum(onset, 12).round(2),
            "died": np.where(random.random(N) < 0.1, np.nan, onset < 12),
            "left": np.minimum(np.floor(onset), 12),
            "right": np.where(onset < 12, np.ceil(onset), np.inf),
            "score": score.round(2),
            "marker": random.normal(-3 * group, 1).round(2),
            "age": random.uniform(25, 80, N).round(1),
            "arm": np.where(arm, "drug", "control"),
            "备注": "复查",
        }
    )
    logits = np.outer(random.normal(0, 0.03, 40), table.age - 50) + random.normal(0, 0.2, (40, N))
    probes = pd.Index([f"cg{probe:08}" for probe in range(40)], name="probe")
    betas = pd.DataFrame((1 / (1 + np.exp(-logits))).round(3), probes, table.sample_id.tolist())
    table.loc[BLANK_ROW, ["score", "marker", "age"]] = np.nan
    return table, betas.reset_index()


TABLE, BETAS = cohort()


def clean(frame, stem):
    frame.to_csv(path := stem.with_suffix(".csv"), index=False)
    return path


def hospital_export(frame, stem):
    """GBK, semicolons, decimal commas, CRLF, a title, trailing separators, an empty row and 是/否."""
    if "died" in frame:
        frame = frame.assign(died=frame.died.map({1: "是", 0: "否"}))
    lines = [line + ";" for line in frame.to_csv(index=False, sep=";", decimal=",", na_rep="NA").splitlines()]
    lines = ["随访数据导出", "", *lines[:9], "", *lines[9:], ";;;"]
    (path := stem.with_suffix(".csv")).write_bytes("\r\n".join(lines).encode("gbk"))
    return path


def unicode_text(frame, stem):
    """Excel's UTF-16 with tabs, and stray spaces."""
    text = frame.to_csv(index=False, sep="\t", na_rep="#N/A").replace("\t", " \t").replace("inf", "Infinity")
    (path := stem.with_suffix(".txt")).write_text(text, encoding="utf-16")
    return path


def workbook(frame, stem):
    """A title, an empty first column, and numbers stored as text in every other row."""
    book = openpyxl.Workbook()
    for row in [None, "Cohort 12"], [], [None, *frame.columns]:
        book.active.append(row)
    for index, row in enumerate(frame.itertuples(index=False)):
        cells = [None if cell != cell else str(cell) if index % 2 or cell == np.inf else cell for cell in row]
        book.active.append([None, *cells])
    book.save(path := stem.with_suffix(".xlsx"))
    return path


@pytest.fixture(params=COMMANDS)
def command(request, tmp_path):
    clean(BETAS, tmp_path / "betas")
    return COMMANDS[request.param]


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of a small run's time."""
    monkeypatch.setattr("cohortkit.cli._folder.write_every_format", lambda document, folder: None)


def test_messy_files_give_the_clean_result(cli, command, tmp_path, no_figures):
    results = {}
    for save in clean, hospital_export, unicode_text, workbook:
        name = save.__name__
        table, matrix = save(TABLE, tmp_path / f"{name}_table"), save(BETAS, tmp_path / f"{name}_matrix")
        before = table.read_bytes()
        done = command.run(cli, table, tmp_path / name, matrix=matrix)
        assert done.status == 0, done.err
        assert table.read_bytes() == before
        assert ("GBK" in done.out) == (save is hospital_export)
        subjects = read_table(tmp_path / name / "subjects.csv")
        assert subjects.sample_id.tolist() == TABLE.sample_id.tolist()
        assert np.flatnonzero(~subjects.used).tolist() == [BLANK_ROW]
        results[name] = read_table(tmp_path / name / "terms.csv")
        assert_frame_equal(results[name], results["clean"], rtol=1e-4)


def test_ambiguous_files_get_one_line_and_no_folder(cli, command, tmp_path):
    number = command.number
    bound = TABLE.astype({number: object})
    bound.loc[10, number] = "<0.01"
    total = pd.concat([TABLE, pd.DataFrame({"sample_id": ["Total"], number: [TABLE[number].sum()]})])
    cases = [
        (bound, [repr(number), "'<0.01'", "row 12"]),
        (total, ["'Total'", f"row {N + 2}"]),
        (TABLE.rename(columns={"备注": number}), ["repeats", repr(number)]),
        (TABLE.rename(columns={number: number + "e"}), [f"Did you mean '{number}e'"]),
    ]
    for frame, facts in cases:
        done = command.run(cli, clean(frame, tmp_path / "table"), tmp_path / "out")
        assert (done.status, done.err.count("\n")) == (2, 1), done.err
        assert all(fact in done.err for fact in facts), done.err
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("analysis", ["quantile", "hazard"])
def test_status_codes_dates_and_labels(cli, tmp_path, no_figures, analysis):
    days = (TABLE.time * 30).round()
    plain = TABLE[["score", "arm"]].assign(days=days, died=TABLE.died.fillna(0))
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N), "D")
    coded = plain.assign(
        start=start.strftime("%d/%m/%Y"),
        end=(start + pd.to_timedelta(days.to_numpy(), "D")).strftime("%d/%m/%Y"),
        died=plain.died + 1,
        arm=np.where(plain.arm == "drug", 2, 1),
    )
    labels = {"arm": {1: "control", 2: "drug"}, "died": {1: "alive", 2: "dead"}}
    pyreadstat.write_sav(coded, str(tmp_path / "trial.sav"), variable_value_labels=labels)

    def run(table, time, out, *more):
        options = ("--bootstrap", 0) if analysis == "quantile" else ("--model", "weibull")
        return cli(
            analysis, table, f"Surv({time}, died) ~ score + arm", *options, "--out", tmp_path / out, *more
        )

    assert run(clean(plain, tmp_path / "plain"), "days", "a").status == 0
    assert "coded 1/2" in run(tmp_path / "trial.sav", "end - start", "b").err
    done = run(tmp_path / "trial.sav", "end - start", "b", "--event", "dead")
    assert "arm[drug]" in done.out, done.err
    assert_frame_equal(*(read_table(tmp_path / out / "terms.csv") for out in "ab"))

    typo = plain.astype({"died": object})
    typo.loc[7, "died"] = "l"
    done = run(clean(typo, tmp_path / "typo"), "days", "c")
    assert done.status == 2
    assert "'died' has 'l' in row 9" in done.err


def test_users_text_stays_text(cli, command, tmp_path):
    levels = ["<script>", "=1+1", "[red]$x$"]
    name = "=<b>$y$[blue]"
    table = TABLE.assign(arm=np.resize(levels, N), study=np.resize(levels, N)).rename(columns={"score": name})
    written = name if command is COMMANDS["profiles"] else f"`{name}`"
    out = tmp_path / "out"
    done = command.run(cli, clean(table, tmp_path / "table"), out, rename={"score": written})
    assert done.status == 0, done.err

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "<b>$y$" not in page
    assert all(level in html.unescape(page) for level in levels)
    if command is not COMMANDS["clock"]:
        assert name in done.out
        assert any(
            name in html.unescape(svg.read_text(encoding="utf-8")) for svg in out.glob("figures/*.svg")
        )

    subjects = read_table(out / "subjects.csv")
    assert subjects.arm.tolist() == table.arm.tolist()
    assert name in subjects
    for path in out.glob("*.csv"):
        rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig")))
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]
    with zipfile.ZipFile(out / "tables.xlsx") as book:
        assert not [part for part in book.namelist() if b"<f>" in book.read(part)]
