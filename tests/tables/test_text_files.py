"""Text files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cohortkit import InputError, read_table
from cohortkit.compute import workers
from cohortkit.tables import _delimited, identifiers, name_rows, numbers, reading_notes

CLEAN = """\
id,time,status,年龄,sex
007,1.5,1,1234.5,女
008,inf,0,-60.25,男
009,0.125,,44,男
010,7,0,,女
"""
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010"],
        "time": [1.5, np.inf, 0.125, 7],
        "status": [1, 0, np.nan, 0],
        "年龄": [1234.5, -60.25, 44, np.nan],
        "sex": ["女", "男", "男", "女"],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', EUROPEAN).replace(";", ","),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "GBK": CLEAN.encode("gbk"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "title": "Trial 12, follow-up\n\n" + CLEAN,
    "padded title": "随访表,,,,\nPatients:,4,,,\n" + CLEAN,
    "title with another separator": "Trial 12, site A, 2024\n" + EUROPEAN,
    "group names above": "who,outcome,outcome,baseline,baseline\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": "\n" + CLEAN.replace("\n009", "\n\n  \n,,,,\n009") + ",,,,\n\n",
    "empty columns": re.sub(r"(?m)^(\w+),", r",\1,,", CLEAN),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": re.sub(r"([男女])\n", r"\1,\n", CLEAN),
    "stray spaces": CLEAN.replace(",", " \xa0, ").replace("\n", "\u3000\n"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces around quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "numbers stored as text": re.sub(r"(?m)^(\d+)", r'="\1"', CLEAN).replace("1.5", "'1.5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\xa0234,5"),
    "typographic signs": CLEAN.replace("-60", "−60").replace("1.5", "１．５"),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in ["NA", "n/a", ".", "NULL", "-", "#N/A", "缺失"]
    },
    **{f"infinity as {word}": CLEAN.replace("inf", word) for word in ["Inf", "+Infinity", "∞"]},
}


@pytest.mark.parametrize("form", SAME)
def test_messy_file_gives_the_clean_table(read, form):
    assert_frame_equal(read(SAME[form]), EXPECTED)


REFUSED = {
    "total": (CLEAN + "Total,,1,1218.25,\n", "row 6 has 'Total' in column 'id'"),
    "Chinese total": (CLEAN + "\n合计,,,,\n", "row 7 has '合计'"),
    "subtotal": ("id,x\n1,2\n2,5\nSubtotal,7\n" + "3,1\n" * 9, "row 4 has 'Subtotal'"),
    "total on top": (
        "id,x\nTotal,36\n" + "".join(f"p{row},{row}\n" for row in range(9)),
        "row 2 has 'Total'",
    ),
    "mean": ("x,y\n1,2\n3,4\nMean,3\n", "row 4 has 'Mean' in column 'x'"),
    "unlabelled total": ("x,y\n1,2\n3,4\n5,9\n9,15\n", "row 5 holds the totals of 'x', 'y'"),
    "repeated name": (CLEAN.replace("sex", "time"), "'time', in columns 2 and 5 of row 1"),
    "repeated header": (CLEAN + "\n" + CLEAN, "appear again in row 7"),
    "units": (CLEAN.replace("\n007", "\n,months,,years,\n007"), "Row 2 .* 'months' under 'time'"),
    "dashes as units": (CLEAN.replace("\n007", "\n,-,-,-,\n007"), "Row 2 .* '-' under 'time'"),
    "extra cell": (CLEAN.replace("0.125", "0,125"), "Row 4 .* has 6 cells where the header has 5"),
    "cut short": (CLEAN[:-7], "Row 5 .* cut short"),
    "open quote": (CLEAN.replace("008", '"008'), "Row 3 .* quotation mark"),
    "open quote in the last cell": (CLEAN + '011,1,0,3,"男\n012,1,0,3,男\n', "Row 6 .* quotation mark"),
    "two open quotes": (
        "x,note\n" + "1,a\n" * 300 + '2,"b\n3,c\n4,"d\n',
        "Row 302 .* quotation mark",
    ),
    "no header": ("1,2\n3,4\n", "numbers where the column names should be"),
    "header only": ("a,b\n", "no rows of data"),
    "empty": ("\n \n", "is empty"),
    "web page": ("<html><table><tr><td>1</td></tr></table>", "web page"),
    "broken gzip": (gzip.compress(CLEAN.encode())[:-20], "cut short or damaged"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_ambiguous_file_names_its_cause(read, form):
    content, message = REFUSED[form]
    with pytest.raises(InputError, match=message):
        read(content)


def test_total_can_be_a_level(read):
    assert len(read("id,gastrectomy\n1,Total\n2,Subtotal\n3,Partial\n4,Total\n")) == 4
    assert len(read("gastrectomy,age\n" + "Total,50\nSubtotal,61\n" * 3)) == 6


def test_options_settle_what_is_ambiguous(read):
    assert_frame_equal(read(CLEAN + "Total,,1,,\nNote\n", last_row=5), EXPECTED)
    assert list(read("1,2\n3,4\n", header_row=1)) == ["1", "2"]
    assert list(read("年齡,性別\n1,2\n".encode("big5"), encoding="big5")) == ["年齡", "性別"]
    assert numbers(read("x,y\n-99,1\n5,2\n", missing=-99), "x") == pytest.approx([np.nan, 5], nan_ok=True)


@pytest.mark.parametrize(
    ("content", "mark", "value"),
    [
        ("x\ty\n1,234\t1\n", ",", 1.234),
        ("x;y\n1.234;1,5\n", ",", 1234),
        ('x,y\n"1,234",1\n2.5,2\n', ".", 1234),
    ],
)
def test_a_number_with_two_readings_needs_the_mark(read, content, mark, value):
    with pytest.raises(InputError, match=r"'x' has '1.234' in row 2.*--decimal"):
        numbers(read(content), "x")
    assert numbers(read(content, decimal=mark), "x")[0] == value


@pytest.mark.parametrize("ids", [["1.1", "1.10"], ["1e5", "2e5"], ["12345678901234567", "12345678901234568"]])
def test_ids_stay_as_typed(read, ids):
    assert identifiers(read("patient_id,x\n" + "".join(f"{id_},1\n" for id_ in ids)), "patient_id") == ids


def test_rows_are_named_as_a_spreadsheet_shows_them(read):
    frame = read('Title\n\nx,note\n1,"two\nlines"\n\n2,a\n<0.01,b\n3,c\n')
    for table in frame, frame.iloc[::-1], frame[frame.note != "a"]:
        with pytest.raises(InputError, match=r"'x' has '<0.01' in row 7, which is a bound"):
            numbers(table, "x")


@pytest.mark.parametrize(
    ("name", "encoding"), [("dose_µg", "utf-8"), ("Größe", "utf-8"), ("durée", "cp1252")]
)
def test_a_lone_accent_is_not_taken_for_chinese(read, name, encoding):
    assert list(read(f"id,{name}\n1,2\n2,3\n".encode(encoding))) == ["id", name]


def test_notes_and_messages_say_how_the_file_was_read(read):
    frame = read(("标题\n" + EUROPEAN).encode("gbk"))
    notes = " ".join(map(str, reading_notes(frame)))
    assert all(fact in notes for fact in ("GBK", "row 2", "decimal comma"))
    with pytest.raises(InputError, match=r"Did you mean 'status'\?.*GBK.*--encoding"):
        numbers(frame, "stauts")
    assert reading_notes(read(CLEAN)) == []


def test_a_name_may_be_a_number(read):
    frame = read("Exported,today\nprobe,007,S2,S3\na,0.1,0.2,0.3\nb,0.4,0.5,0.6\n")
    assert list(frame) == ["probe", "007", "S2", "S3"]


def test_r_row_names_and_words_alone(read):
    assert list(read('"x"\t"y"\n"a"\t1\t2\n"b"\t3\t4\n')) == ["column_1", "x", "y"]
    assert list(read('"x" "y"\n"a b" 1 2\n"c" 3 4\n')) == ["column_1", "x", "y"]
    assert read(",a,b\np1,yes,no\np2,no,no\n").shape == (2, 3)
    assert read("a,b,c,\nyes,no,maybe,check\nno,no,yes,\nno,yes,yes,\n").shape == (3, 4)
    assert list(read("first name\nAda L\nMary S\n")) == ["first name"]


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_full_width_decimals_are_not_whole_numbers(read):
    assert read("x,y\n１．５,1\n２．２５,2\n").x.tolist() == [1.5, 2.25]


def test_a_gene_is_not_a_parquet_file(read):
    assert list(read("PAR1,age\n1,2\n")) == ["PAR1", "age"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_of_many_blocks(read, jobs):
    count = 90_000
    rows = "".join(
        f'{row},{row / 7},"one\r\n""two"", three"\r\n' + "\r\n" * (row == 80_000) for row in range(count)
    )
    with workers(jobs):
        frame = read('"A title\nof two lines"\r\n\r\nrow,x,note\r\n' + rows)
    assert frame.x.tolist() == [row / 7 for row in range(count)]
    assert set(frame.note) == {'one\r\n"two", three'}
    assert name_rows(frame, count - 1) == f"row {count + 4}"


def test_rewriting_agrees_on_random_text(read, monkeypatch):
    rng = np.random.default_rng(0)
    pieces = ["1", "0", ".", "a", "NA", " ", '"', '""', ",", ",", "\n", "\r\n", "\r", "\0", "é"]
    endings = ["9,1,2," + "".join(rng.choice(pieces, rng.integers(7))) for _ in range(60)]
    direct = [outcome(read, ending) for ending in endings]
    monkeypatch.setattr(_delimited._Text, "_has_regular_cells", lambda _: False)
    assert [outcome(read, ending) for ending in endings] == direct


def outcome(read, ending):
    try:
        frame = read(LONG + ending, "data[1].csv")
    except InputError as error:
        return str(error)
    return frame.to_csv(), list(frame.dtypes), frame.attrs


LONG = "Title\nid,x,n,group\n" + "".join(f"{row},{row / 7},{row % 5},g{row % 3}\n" for row in range(250))
ODD_ENDINGS = [
    *(
        f"9,1.5,{cell},a\n"
        for cell in ["2", "", "NA", "n/a", "007", " 07", "1_0", "2.5", "inf", "0x1F", "1e", "1d2"]
    ),
    *["9,1,12345678901234567,a\n", "9,1,2,a,\n", "9,1,2,a,b\n", "9,1,2\n", "\n9,1,2,a\n", ",,,\n9,x,2,a\n"],
    *[
        ",,,\n9,1,2,a\n",
        '9,1,2,"a\nb"\n',
        '9,1,2, "a"\n',
        '9,1,2,"a""b"\n',
        '9,1,2,a"b\n',
        '9,1,2,"a\n',
        "09,1,2,'=a",
    ],
]


@pytest.mark.parametrize("ending", ODD_ENDINGS)
def test_rewriting_a_file_first_changes_nothing(read, monkeypatch, ending):
    direct = outcome(read, ending)
    monkeypatch.setattr(_delimited._Text, "_has_regular_cells", lambda _: False)
    assert outcome(read, ending) == direct
