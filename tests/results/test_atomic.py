import sys

import pytest

from cohortkit import InputError
from cohortkit.results.atomic import files_below, new_file, new_folder


def manifest(folder):
    return ["mark", "figures/a.svg"] if (folder / "mark").exists() else None


def write(path, text, overwrite=False):
    with new_folder(path, manifest, overwrite=overwrite) as draft:
        (draft / "mark").write_text(text)


@pytest.mark.parametrize("platform", [sys.platform, "one without an atomic exchange"])
def test_only_our_own_folder_is_replaced_and_only_on_request(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    (out := tmp_path / "out").mkdir()
    write(out, "first")
    with pytest.raises(InputError, match="--overwrite"):
        write(out, "second")
    write(out, "third", overwrite=True)
    (out / "figures").mkdir()
    (out / "figures/mine.png").touch()
    with pytest.raises(InputError, match=r"mine\.png"):
        write(out, "fourth", overwrite=True)
    with pytest.raises(InputError, match="did not write"):
        write(out / "figures", "fifth", overwrite=True)
    assert files_below(tmp_path) == ["out/figures/mine.png", "out/mark"]
    assert (out / "mark").read_text() == "third"


def test_a_failure_leaves_what_was_there(tmp_path):
    write(tmp_path / "out", "first")
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out", manifest, overwrite=True) as draft:
        (draft / "mark").write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), new_file(tmp_path / "out/mark") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert files_below(tmp_path) == ["out/mark"] and (tmp_path / "out/mark").read_text() == "first"


def test_of_two_runs_into_one_folder_the_first_to_finish_stays(tmp_path):
    with pytest.raises(InputError, match="earlier run"):  # noqa: SIM117
        with new_folder(tmp_path / "out", manifest, overwrite=False) as slower:
            (slower / "mark").write_text("slower")
            write(tmp_path / "out", "faster")
    assert files_below(tmp_path) == ["out/mark"] and (tmp_path / "out/mark").read_text() == "faster"


def test_a_file_or_the_working_folder_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    for path, cause in [("file", "is a file"), ("file/out", "not a folder"), (".", "working in")]:
        with pytest.raises(InputError, match=cause):
            write(tmp_path / path, "text", overwrite=True)
