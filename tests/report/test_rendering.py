import base64
import html
import os
import re
import subprocess
import zipfile

import docx
import matplotlib
import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from cohortkit import CohortkitWarning, InputError
from cohortkit.report import Bullets, Document, Figure, Section, Table, _fonts, write_every_format
from cohortkit.report._canvas import draw_figure
from cohortkit.report._cells import cells
from cohortkit.report._notebook_figure import NotebookFigure
from cohortkit.text import Text, speaking

AWKWARD = ["<script>alert(1)</script>", "=1+1", "$x$", "[red]", "a_b & 5%", "{x}"]


def draw(canvas, names=AWKWARD):
    axes = canvas.axes()
    axes.plot(np.geomspace(0.1, 30, len(names)), range(len(names)))
    axes.set(xscale="log", yticks=range(len(names)), yticklabels=names)
    canvas.label(axes, x=Text("Estimate"))


def document():
    frame = pd.DataFrame({"term": AWKWARD, "estimate": np.arange(6) / 3 - 1, "p_value": 0.0004})
    frame = frame.assign(conf_low=frame["estimate"] - 0.5, conf_high=frame["estimate"] + 0.5)
    table = Table("terms", Text("Estimates"), frame, confidence=0.95)
    blocks = [Bullets(["bell\a"]), table, Figure("terms", Text("Estimates"), draw)]
    return Document(Text("Findings"), [Section(Text("Estimates"), blocks)], AWKWARD[0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_every_format(document(), folder := tmp_path_factory.mktemp("report"))
    return folder


def test_the_page_is_self_contained_and_keeps_text_as_text(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and not re.search(r'(src|href)="(?!data:)', page)
    assert all(name in html.unescape(page) for name in AWKWARD)
    picture = base64.b64decode(re.search(r"base64,([^\"]+)", page)[1])
    assert picture == (folder / "figures/terms.svg").read_bytes()


def test_figures_keep_text_as_typed_and_have_300_dpi(folder):
    texts = re.findall(r"<text[^>]*>([^<]*)<", (folder / "figures/terms.svg").read_text(encoding="utf-8"))
    assert {*AWKWARD, "0.1", "10"} <= set(map(html.unescape, texts))
    with Image.open(folder / "figures/terms.png") as image:
        assert round(image.info["dpi"][0]) == 300


def test_the_user_s_matplotlib_settings_neither_reach_a_report_nor_change(folder, tmp_path):
    theme = {"text.color": "white", "figure.autolayout": True, "savefig.bbox": "tight", "axes.grid": True}
    with matplotlib.rc_context(theme):
        write_every_format(document(), tmp_path)
        assert {name: matplotlib.rcParams[name] for name in theme} == theme
    assert (tmp_path / "figures/terms.svg").read_bytes() == (folder / "figures/terms.svg").read_bytes()


def test_word_has_a_real_three_line_table(folder):
    word = docx.Document(folder / "report.docx")
    assert [cell.text for cell in word.tables[0].columns[0].cells] == ["Term", *AWKWARD]
    assert len(word.inline_shapes) == 1
    with zipfile.ZipFile(folder / "report.docx") as archive:
        rules = re.findall(r'<w:(\w+) w:val="single"', archive.read("word/document.xml").decode())
    assert rules == ["top", "bottom", *["bottom"] * 3]  # the last three lie under the headings


def test_the_workbook_has_full_numbers_and_no_formula(folder):
    rows = list(openpyxl.load_workbook(folder / "tables.xlsx").active.iter_rows(min_row=3))
    assert [(row[0].value, row[0].data_type) for row in rows] == [(name, "s") for name in AWKWARD]
    assert rows[1][1].value == pytest.approx(-2 / 3, rel=1e-14)


def test_latex_is_escaped(folder):
    latex = (folder / "tables.tex").read_text(encoding="utf-8")
    assert r"a\_b \& 5\% & 0.33 (-0.17, 0.83) & \textless{}0.001 \\" in latex
    assert r"\$x\$" in latex and "{[}red{]}" in latex


def test_latex_spells_greek_and_continues_a_long_table_under_one_number(tmp_path):
    frame = pd.DataFrame({"term": [f"Aβ{k} Δλ⁻" for k in range(100)], "n": range(100)})
    Document(Text("Findings"), [Section(Text("Estimates"), [Table("t", Text("Estimates"), frame)])]).report(
        tmp_path / "tables.tex"
    )
    latex = (tmp_path / "tables.tex").read_text(encoding="ascii")
    numbers = re.findall(r"A\$\\beta\$(\d+) \$\\Delta\$\$\\lambda\$\\textsuperscript{-}", latex)
    assert numbers == list(map(str, range(100)))
    assert (latex.count(r"\begin{table}"), latex.count(r"\addtocounter"), latex.count(r"\label")) == (3, 2, 1)


def test_the_terminal_shows_text_as_typed_and_obeys_none():
    printed = str(document())
    assert all(name in printed for name in AWKWARD) and r"bell\x07" in printed


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((1.23456, 0.8, 1.7), "1.23 (0.80, 1.70)"),
        ((1234.56, 1100, 1400), "1,234.6 (1,100.0, 1,400.0)"),
        ((-0.002, -0.00396, -0.00004), "-0.0020 (-0.0040, -4e-05)"),
        ((2.0, 1.0, np.inf), "2.0 (1.0, ∞)"),
    ],
)
def test_an_interval_sets_the_digits(values, shown):
    frame = pd.DataFrame([values], columns=["estimate", "conf_low", "conf_high"])
    assert cells(Table("t", Text("Estimates"), frame, confidence=0.9)).rows == [(shown,)]


def test_a_column_keeps_one_number_of_decimals_unless_a_row_needs_far_more():
    estimate = np.array([1.46, 1.51, 1.051, 12.34, 1.00012])
    margin = np.array([0.15, 0.17, 0.093, 2.0, 0.00005])
    frame = pd.DataFrame(
        {"estimate": estimate, "conf_low": estimate - margin, "conf_high": estimate + margin}
    )
    rows = cells(
        Table("t", Text("Estimates"), frame.assign(size=[0.5, 0.25, 0.05, 0, 1.5]), confidence=0.9)
    ).rows
    assert [row[0].split()[0] for row in rows] == ["1.46", "1.51", "1.05", "12.34", "1.000120"]
    assert [row[1] for row in rows] == ["0.500", "0.250", "0.050", "0.000", "1.500"]


def test_a_table_too_wide_for_a_page_is_cut_into_panels_that_lose_nothing(tmp_path):
    wide = pd.DataFrame({"term": ["a", "b"]} | {f"profile_{k}": [k + 1e6 + 0.5, k] for k in range(20)})
    Document(Text("Findings"), [Section(Text("Estimates"), [Table("t", Text("Estimates"), wide)])]).report(
        tmp_path / "report.docx"
    )
    headings = [
        [cell.text for cell in t.rows[0].cells] for t in docx.Document(tmp_path / "report.docx").tables
    ]
    assert len(headings) == 3 and {names[0] for names in headings} == {"Term"}
    assert [name for names in headings for name in names[1:]] == list(wide.columns[1:])


def test_one_axes_is_divided_among_a_plot_s_panels():
    figure = NotebookFigure()
    left, right = figure.subplots(1, 2)
    assert draw_figure(lambda canvas: canvas.panels(3), right) is figure
    assert len(figure.axes) == 4 and all(
        a.get_position().x0 > left.get_position().x1 for a in figure.axes[1:]
    )


def test_another_suffix_or_language_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.docx"):
        document().report(tmp_path / "report.pdf")
    with pytest.raises(InputError, match="language"):
        document().report(tmp_path / "report.html", language="fr")
    assert not list(tmp_path.iterdir())


def test_without_a_chinese_font_no_boxes_are_drawn(tmp_path, monkeypatch, request):
    monkeypatch.setattr(_fonts, "_CHINESE", ())
    _fonts.font_families.cache_clear()
    request.addfinalizer(_fonts.font_families.cache_clear)
    with speaking("zh"), pytest.warns(CohortkitWarning, match="Noto Sans CJK"):
        write_every_format(document(), tmp_path)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["terms.svg"]


def test_chromium_shows_the_page_within_a_phone_s_width(folder, tmp_path, program):
    probe = """<iframe src="report.html" width="360" onload="const page = this.contentDocument;
        document.title = [page.documentElement.scrollWidth <= 360, page.images[0].naturalWidth > 0,
                          page.scripts.length, page.querySelector('td').textContent.length]"></iframe>"""
    (tmp_path / "report.html").write_bytes((folder / "report.html").read_bytes())
    (tmp_path / "probe.html").write_text(probe)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [program("chromium"), *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert f"<title>true,true,0,{len(AWKWARD[0])}</title>" in page


def test_libreoffice_opens_the_chinese_word_file_with_its_figure(tmp_path, program):
    document().report(tmp_path / "report.docx", language="zh")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = [program("soffice"), profile, "--headless", "--convert-to", "pdf", "report.docx"]
    subprocess.run(convert, cwd=tmp_path, capture_output=True, check=True, timeout=180)
    text = subprocess.check_output([program("pdftotext"), "report.pdf", "-"], cwd=tmp_path, text=True)
    assert "估计结果" in text and all(name in text for name in AWKWARD)
    images = subprocess.check_output([program("pdfimages"), "-list", "report.pdf"], cwd=tmp_path, text=True)
    assert " image " in images
