"""The store, and matrices that are already in Python."""

import io
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cohortkit import InputError
from cohortkit.clock import import_matrix, simulate
from cohortkit.clock._data import Store, join_samples, open_matrix, parse_memory, spool

COHORT = simulate(30, 120, missing=0.1, seed=1)
BETAS = COHORT.betas
IMPORT = "import sys; from cohortkit.clock import import_matrix; import_matrix(*sys.argv[1:], overwrite=True)"


def as_frame(source, **options):
    with open_matrix(source, **options) as matrix:
        return pd.DataFrame(matrix.read(0, len(matrix.probes)), matrix.probes, matrix.samples)


def assert_same(source, **options):
    pd.testing.assert_frame_equal(as_frame(source, **options), BETAS, check_names=False, check_exact=True)


@pytest.fixture
def store(tmp_path):
    return import_matrix(BETAS, tmp_path / "betas.store").path


def test_three_decimals_survive_exactly_and_others_within_8e_6(store, tmp_path):
    assert_same(store)
    noisy = BETAS * 0.987654
    error = as_frame(import_matrix(noisy, tmp_path / "noisy").path) - noisy
    assert 7e-6 < error.abs().max(axis=None) < 8e-6


def test_other_features_are_kept_as_float32(tmp_path):
    features = (1000 * BETAS - 300).rename(index=lambda name: f"gene {name}")
    features.T.to_csv(tmp_path / "features.csv")
    stored = import_matrix(
        tmp_path / "features.csv", tmp_path / "s", scale="raw", orientation="samples-in-rows"
    )
    assert not stored.is_beta
    np.testing.assert_array_equal(stored.select(samples=[4, 2]).take([7, 3]), features.iloc[[7, 3], [4, 2]])


def test_views_compose_and_travel(store):
    rng = np.random.default_rng(0)
    rows, columns, again = rng.permutation(120)[:50], rng.permutation(30)[:20], rng.permutation(20)[:9]
    for source in (store, BETAS):
        with open_matrix(source) as matrix:
            view = pickle.loads(pickle.dumps(matrix.select(rows, columns).select(samples=again)))
            np.testing.assert_array_equal(view.read(10, 99), BETAS.iloc[rows[10:], columns[again]])
            assert view.locate([BETAS.index[rows[3]], "cg0"]).tolist() == [3, -1]
            assert view.fingerprint != matrix.fingerprint


def test_the_format_1_fixture_still_opens():
    with open_matrix(Path(__file__).parent / "files" / "format1.store") as matrix:
        assert matrix.probes.tolist() == ["cg00000001", "cg00000002"]
        np.testing.assert_array_equal(matrix.read(0, 2), np.float32([[0, 0.125, 1], [0.5, np.nan, 0.999]]))
        assert join_samples(matrix).age.tolist() == [20, 35.5, 80]
        assert "EPICv2" in str(matrix.notes[0])


def test_any_change_or_cut_is_named_as_damage(store):
    whole = store.read_bytes()
    for at in [*range(20, 40, 3), *range(64, len(whole), 211)]:
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            store.write_bytes(content)
            with pytest.raises(InputError, match="truncated or damaged"):
                as_frame(store)
    store.write_bytes(whole[:16] + b"\2" + whole[17:])
    with pytest.raises(InputError, match="newer"):
        as_frame(store)


def test_only_a_store_is_replaced_and_only_when_asked(store, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for source, out, overwrite, message in [
        (BETAS, store, False, "--overwrite"),
        (BETAS, notes, True, "not a store"),
        (store, store, True, "is the input"),
        (BETAS + 5, store, True, "not a beta"),
    ]:
        with pytest.raises(InputError, match=message):
            import_matrix(source, out, overwrite=overwrite)
    assert_same(store)
    assert sorted(tmp_path.iterdir()) == [store, notes]
    assert import_matrix(BETAS[:5], store, overwrite=True).shape == Store(store).shape == (5, 30)


def test_too_little_disk_is_refused_before_writing(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(spool.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="needs about"):
        import_matrix(BETAS, tmp_path / "store")
    assert not list(tmp_path.iterdir())


def test_a_pipe_that_would_fill_the_disk_is_stopped_as_the_store_grows(tmp_path, monkeypatch):
    lines = [",".join(["id", *map(str, range(500))]), *(f"cg{row}{',0' * 500}" for row in range(2000))]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    monkeypatch.setattr("cohortkit.clock._data.text._CHUNK_BYTES", 2**16)
    monkeypatch.setattr(spool, "BLOCK_CELLS", 1)
    monkeypatch.setattr(spool, "_SPARE_BYTES", 0)
    usage, sizes = shutil.disk_usage(tmp_path), []

    def disk_of_a_megabyte(folder):
        sizes.append(sum(path.stat().st_size for path in folder.iterdir()))
        return usage._replace(free=10**6 - sizes[-1])

    monkeypatch.setattr(spool.shutil, "disk_usage", disk_of_a_megabyte)
    with pytest.raises(InputError, match="needs over"):
        import_matrix("-", tmp_path / "store")
    assert 0.9e6 < max(sizes) <= 1e6
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
def test_a_kill_or_a_full_disk_leaves_the_earlier_store(store, tmp_path):
    COHORT.write(tmp_path)
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); " + IMPORT
    run = subprocess.run([sys.executable, "-c", limited, tmp_path / "betas.csv", store], capture_output=True)
    assert b"File too large" in run.stderr
    assert not list(tmp_path.glob(".*"))

    with subprocess.Popen([sys.executable, "-c", IMPORT, "-", store], stdin=subprocess.PIPE) as process:
        process.stdin.write(",".join(["id", *map(str, range(2000))]).encode() + b"\n")
        process.stdin.writelines(b"cg%d%s\n" % (row, b",0" * 2000) for row in range(12_000))
        while not (partial := list(tmp_path.glob(".*/*"))):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
        process.stdin.raw.close()
    assert_same(store)
    with pytest.raises(InputError):
        as_frame(partial[0])


def test_a_temporary_store_goes_and_a_kept_one_serves_again(tmp_path):
    COHORT.write(tmp_path)
    with open_matrix(tmp_path / "betas.csv", memory=0) as matrix:
        assert matrix.path.exists()
    assert not matrix.path.parent.exists()
    assert_same(tmp_path / "betas.csv", memory=0, store_dir=tmp_path)
    (kept,) = tmp_path.glob("*.store")
    written = kept.stat().st_mtime_ns
    assert_same(tmp_path / "betas.csv", memory=0, store_dir=tmp_path)
    assert kept.stat().st_mtime_ns == written
    BETAS[:7].to_csv(tmp_path / "betas.csv")
    assert len(as_frame(tmp_path / "betas.csv", memory=0, store_dir=tmp_path)) == 7


def test_frames_of_every_shape(tmp_path):
    import polars

    before = BETAS.copy()
    flat = BETAS.reset_index()
    flat.to_excel(tmp_path / "betas.xlsx", index=False)
    foreign = polars.DataFrame({name: flat[name].tolist() for name in flat})
    for source in (
        BETAS,
        BETAS.T,
        flat,
        BETAS.T.reset_index(),
        BETAS.astype(str),
        BETAS.astype("Float32"),
        foreign,
    ):
        assert_same(source)
    assert_same(tmp_path / "betas.xlsx")
    assert as_frame(BETAS["S00002"]).equals(BETAS[["S00002"]])
    with pytest.raises(InputError, match="give the matrix first"):
        as_frame(COHORT.samples)
    assert_same(BETAS.T.assign(age=50, sex="F"))
    np.testing.assert_allclose(as_frame(percent := 100 * BETAS), BETAS, atol=1e-6)
    pd.testing.assert_frame_equal(percent, 100 * before)
    whole = (100 * BETAS).fillna(0).astype(int)
    for kind in (int, "Int64"):
        np.testing.assert_allclose(as_frame(whole.astype(kind)), whole / 100, atol=1e-6)
    with pytest.raises(InputError, match="Probe 'cg00000001', sample 'S00002'"):
        as_frame(BETAS.assign(S00002=-9.0))


def test_anndata_brings_its_sheet_and_hdf5_its_ids(tmp_path):
    import anndata
    import h5py

    data = anndata.AnnData(BETAS.T, obs=COHORT.samples.set_index("sample_id"))
    assert_same(data)
    with open_matrix(data) as matrix:
        np.testing.assert_array_equal(join_samples(matrix).age, COHORT.samples["age"])
    data.obs = data.obs.assign(drawn=pd.Timestamp("2024-05-06"), share=1.25e-12)
    sheet = import_matrix(data, tmp_path / "store").sheet
    assert (sheet["drawn"][0][:10], sheet["share"][0]) == ("2024-05-06", pytest.approx(1.25e-12, abs=1e-15))
    with h5py.File(tmp_path / "betas.h5", "w") as file:
        file["betas"] = BETAS.T.to_numpy()
        with pytest.raises(InputError, match="no ids"):
            as_frame(file["betas"])
        assert_same((file["betas"], BETAS.index, BETAS.columns), memory=0)
        file["probes"], file["samples"] = BETAS.index.tolist(), BETAS.columns.tolist()
        assert_same(file["betas"])
        assert as_frame(file["betas"], probes=BETAS.index[[9, 3]]).equals(BETAS.iloc[[3, 9]])


def test_amounts_of_memory():
    assert [parse_memory(each) for each in ("4GB", "1.5 g", "512MiB")] == [4 * 10**9, 15 * 10**8, 2**29]
    for amount in (4, "4", "lots", "0GB"):
        with pytest.raises(InputError, match="with its unit"):
            parse_memory(amount)


def test_betas_just_outside_their_range_are_kept(tmp_path):
    frame = pd.DataFrame([[-0.002, 1.003, -0.03, 1.04, -1e-9]], ["cg01"], list("abcde"))
    stored = import_matrix(frame, tmp_path / "store")
    for source in (frame, stored):
        np.testing.assert_allclose(as_frame(source), [[-0.002, 1.003, -0.004, 1.004, 0]], atol=1e-7)
    assert "clipped" in str(stored.notes[0])
