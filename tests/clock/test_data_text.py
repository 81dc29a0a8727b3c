"""Text matrices as people save them: the clean file's values, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import os
import threading
import zipfile

import numpy as np
import pytest

from cohortkit import InputError
from cohortkit.clock._data import join_samples, open_matrix, stream, text
from cohortkit.compute import workers

PROBES = ["cg00000029", "cg00000108", "ch.2.30415474F", "rs10033147"]
SAMPLES = ["007", "样本二", "S 3"]
VALUES = np.array([[0.125, 0.5, 1], [0, np.nan, 0.75], [0.001, 0.3, np.nan], [0.9, 0.25, 0.6]], np.float32)


def grid(values=VALUES, gap="", spell="{:g}".format):
    rows = [
        [p, *(gap if np.isnan(v) else spell(v) for v in row)] for p, row in zip(PROBES, values, strict=True)
    ]
    return [["probe", *SAMPLES], *rows]


def joined(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("betas.csv", content)
    return packed.getvalue()


CLEAN = joined(grid())
COMMAS = grid(spell=lambda value: f"{value:g}".replace(".", ","))
TURNED = [list(row) for row in zip(*grid(), strict=True)]
SAME = {
    "clean": CLEAN,
    "tabs": joined(grid(), "\t"),
    "semicolons and decimal commas": joined(COMMAS, ";"),
    "tabs and decimal commas": joined(COMMAS, "\t"),
    "quoted decimal commas": joined([[f'"{cell}"' for cell in row] for row in COMMAS]),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "gbk": ("甲基化水平，全血样本\n" + CLEAN).encode("gbk"),
    "crlf": joined(grid(), end="\r\n"),
    "cr": joined(grid(), end="\r"),
    "no final newline": CLEAN[:-1],
    "title": "Betas, exported in 2024\n\n" + CLEAN,
    "padded title": "Betas,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": joined([["", *row[:2], "", *row[2:]] for row in grid()]),
    "trailing separators": joined(grid(), end=",\n"),
    "trailing separators below the header": joined(grid()[:1]) + joined(grid()[1:], end=",\n"),
    "spaces": joined(grid(), " , "),
    "exponents": joined(grid(spell="{:.7E}".format)),
    "long digits": joined(grid(spell="{:.40f}".format)),
    "percent signs": joined(grid(spell="{:.2%}".format)),
    "percentages": joined(grid(100 * VALUES)),
    "R write.csv": joined([[f'"{at or ""}"', *row] for at, row in enumerate(grid(gap="NA"))]),
    "R write.table": joined([[f'"{name}"' for name in SAMPLES], *grid(gap="NA")[1:]], " "),
    "blank corner": CLEAN.removeprefix("probe"),
    "samples in rows": joined(TURNED),
    "samples in rows, with ages": joined(
        [[*row, age] for row, age in zip(TURNED, ["age", *"567"], strict=True)]
    ),
    "detection p-values": joined(
        [[*row, "Detection Pval" if at == 0 else "0"] for at, row in enumerate(grid())]
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    **{f"gap {gap}": joined(grid(gap=gap)) for gap in ("NA", "NaN", "null", "#N/A", ".", "-", "缺失", '""')},
}
REFUSED = {
    "Line 3, column 'S 3'.*'<0.01'": CLEAN.replace("0.75", "<0.01"),
    "Line 3, column 'S 3'.*'0.7.5'": CLEAN.replace("0.75", "0.7.5"),
    "Line 3, column 'S 3'.*75, which is not a beta": CLEAN.replace("0.75", "75"),
    "Line 3, column 'S 3'.*inf, which is not a beta": CLEAN.replace("0.75", "Inf"),
    "Line 3 .* 5 fields": CLEAN.replace("0.75", "0,75"),
    "Line 5 .* 3 fields.*truncated": CLEAN[:-6],
    "another decimal mark": joined(COMMAS, ";").replace("0,3", "0.3"),
    "'Total'": CLEAN + "Total,1,1,1\n",
    "sample named 'Mean'": CLEAN.replace("S 3", "Mean"),
    "'007' is repeated": CLEAN.replace("S 3", "007"),
    "'cg00000029' is repeated": CLEAN.replace("cg00000108", "cg00000029"),
    "no heading": CLEAN.replace("样本二", ""),
    "lacks its sample ids": joined(grid()[1:]),
    "Set orientation": joined([[f"x{at}", *row[1:]] for at, row in enumerate(grid())]),
    "set scale to m": joined(grid(6 * VALUES - 3)),
    "is empty": "",
    "no matrix": joined(grid()[:1]),
    "truncated or damaged": gzip.compress(CLEAN.encode())[:-12],
    "betas.zip is truncated or damaged": zipped(CLEAN)[:39] + b"\xff" * 8 + zipped(CLEAN)[47:],
    "100 characters": CLEAN.replace("007", "7" * 101),
}


@pytest.fixture
def write(tmp_path):
    def write(content):
        content = content.encode() if isinstance(content, str) else content
        (path := tmp_path / ("betas.zip" if content.startswith(b"PK") else "betas.csv")).write_bytes(content)
        return path

    return write


def read(source, **options):
    with open_matrix(source, **options) as matrix:
        return matrix.probes.tolist(), matrix.samples.tolist(), matrix.read(0, len(matrix.probes))


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_gives_the_clean_values(write, variant):
    probes, samples, values = read(write(SAME[variant]))
    assert (probes, samples) == (PROBES, SAMPLES)
    np.testing.assert_allclose(values, VALUES, atol=1e-7)


@pytest.mark.parametrize("message", REFUSED)
def test_a_fault_is_named(write, message):
    with pytest.raises(InputError, match=message):
        read(write(REFUSED[message]))


def test_a_lone_sample_and_numeric_ids_under_a_title(write):
    assert read(write("My title\nprobe,1001\ncg01,0.5\ncg02,\ncg03,0.1\n"))[:2] == (
        ["cg01", "cg02", "cg03"],
        ["1001"],
    )
    assert read(write("Betas, 2024\nprobe,1,2\ncg01,0.5,0.2\n"))[1] == ["1", "2"]


@pytest.mark.parametrize("scale", ["m", "logit"])
def test_scales_come_back_as_betas(write, scale):
    betas = VALUES.astype(float)
    with np.errstate(divide="ignore"):
        written = (
            np.log2(betas / (1 - betas)) if scale == "m" else np.log((betas + 1e-4) / (1 - betas + 1e-4))
        )
    content = joined(grid(written, spell=lambda value: repr(float(value))))
    np.testing.assert_allclose(read(write(content), scale=scale)[2], VALUES, atol=2e-7)
    # The corner alone does not make the competition's layout, whose logits need no option.
    with pytest.raises(InputError, match="set scale"):
        read(write(content.replace("probe", "cpgsite")))


def test_betas_declared_as_m_values_are_refused(write):
    with pytest.raises(InputError, match="like betas"):
        read(write("id,a,b\n" + "".join(f"cg{at},0.2,0.7\n" for at in range(200))), scale="m")


def test_epicv2_replicates_are_averaged_as_betas(write):
    path = write("id,a,b,c\ncg01_TC11,0,2,\nch.2.30415474F_BC21,0,0,0\ncg01_TC12,2,,\n")
    for memory in (10**9, 0):
        with open_matrix(path, scale="m", memory=memory, probes=["cg01", "ch.2.30415474F"]) as matrix:
            assert matrix.probes.tolist() == ["cg01", "ch.2.30415474F"]
            np.testing.assert_allclose(matrix.read(0, 1), [[0.65, 0.8, np.nan]], atol=1e-5)
            assert "1 site" in str(matrix.notes[-1])


@pytest.mark.parametrize("variant", ["clean", "samples in rows"])
def test_only_wanted_probes_are_read(write, variant):
    path = write(SAME[variant].replace("0.75", "never parsed") if variant == "samples in rows" else CLEAN)
    probes, _, values = read(path, probes=["rs10033147", "cg99"])
    assert probes == ["rs10033147"]
    np.testing.assert_array_equal(values, VALUES[3:])
    with pytest.raises(InputError, match=r"clock has 'cg99'.*matrix has 'cg00000029'"):
        read(path, probes=["cg99"])


def test_truncation_is_noticed_beyond_the_wanted_probes(write):
    with pytest.raises(InputError, match="truncated"):
        read(write(CLEAN[:-6]), probes=PROBES[:1])


@pytest.mark.parametrize(("jobs", "turned", "memory"), [(1, False, 10**9), (2, False, 0), (2, True, 0)])
def test_many_chunks_through_a_pipe(tmp_path, monkeypatch, jobs, turned, memory):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 700)
    monkeypatch.setattr(text, "_CHUNK_LINES", 3)
    values = np.random.default_rng(0).integers(1001, size=(300, 120)) / 1000
    rows = [
        ["id", *(f"s{at}" for at in range(120))],
        *([f"cg{at}", *map(str, row)] for at, row in enumerate(values)),
    ]
    content = gzip.compress(joined(zip(*rows, strict=True) if turned else rows).encode())
    os.mkfifo(pipe := tmp_path / "pipe")
    (writer := threading.Thread(target=pipe.write_bytes, args=[content])).start()
    with workers(jobs):
        np.testing.assert_array_equal(read(pipe, memory=memory)[2], values.astype(np.float32))
    writer.join()


def test_limits(write, monkeypatch):
    with pytest.raises(InputError, match="2,000,000 columns"):
        read(write("," * 5_000_000))
    monkeypatch.setattr(stream, "_ALWAYS_UNPACKED", 2**20)
    long = CLEAN + "".join(f"cg{at},0,0,0\n" for at in range(200))
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        read(write(gzip.compress(long.encode() + b"\n" * 2**24)))
    monkeypatch.setattr(stream, "MAX_LINE_BYTES", 2**20)
    with pytest.raises(InputError, match="line of over 1 MiB"):
        read(write(long + "7" * 2**24))


SERIES = """!Series_title\t"A, B; and C"

!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"Sex: Male"\t"age (months): 18"\t""
!Sample_characteristics_ch1\t"age (months): 600"\t"note: a: b"\t"age (months): 30 years"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"cg01"\t0.1\tnull\t
!series_matrix_table_end
"""


def test_a_series_matrix_brings_its_sheet_with_shifted_cells(write):
    with open_matrix(write(SERIES)) as matrix:
        samples = join_samples(matrix)
    assert samples.age.tolist() == [50, 1.5, 30]
    assert samples.sex.tolist() == ["M", None, None]
    assert samples.column("note").tolist() == [None, "a: b", None]
    assert "age (months) was taken as age" in " ".join(map(str, samples.notes))


def test_a_series_matrix_that_is_cut_off_or_empty(write, tmp_path):
    with pytest.raises(InputError, match="truncated"):
        read(write(SERIES.rpartition("!series")[0]))
    (series := tmp_path / "series.txt").write_text(SERIES.replace('"cg01"\t0.1\tnull\t\n', ""))
    with pytest.raises(InputError, match="supplementary"):
        read(series)
    with open_matrix(write("id,GSM3,GSM1\ncg01,0.3,0.1\n")) as matrix:
        assert join_samples(matrix, series).age.tolist() == [50, 30]
