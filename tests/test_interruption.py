"""Real processes, real signals and a real limit on file size."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import cohortkit as ck
from cohortkit.results.atomic import files_below

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# The program with one more command, whose kernel never returns.
ENDLESS = """
import pathlib, numpy as np
from cohortkit.cli import main
from cohortkit.cli._app import app
from cohortkit.cli.options import Output
from cohortkit.compute import kernel

@kernel
def spin(state):
    while state[0] >= 0:
        state[0] = abs(np.sin(state[0] + 1))

def endless(*, output: Output):
    def write(folder):
        spin(-np.ones(1))
        (folder / "half.txt").touch()
        spin(np.ones(1))
    return write

app.command(endless)
main()
"""


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_below(folder)}


def command(*options):
    analysis = ["profiles", "data.csv", "a", "b", "--classes", "1", "2", "--out", "out", *options]
    return [sys.executable, "-m", "cohortkit", *analysis]


def run_with_file_limit(arguments, folder, blocks):
    limited = ["sh", "-c", f'ulimit -f {blocks} && exec "$@"', "sh", *arguments]
    return subprocess.run(limited, cwd=folder, capture_output=True, text=True)


def wait_for(process, folder, pattern):
    while not list(folder.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.005)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    data = ck.profiles.simulate(200, missing=0).iloc[:, :2].set_axis(["a", "b"], axis=1)
    data.to_csv(folder / "data.csv", index=False)
    subprocess.run(command(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_compiled_loop_and_leaves_nothing_new(project, tmp_path, number):
    (tmp_path / "endless.py").write_text(ENDLESS)
    before = contents(project)
    process = subprocess.Popen(
        [sys.executable, tmp_path / "endless.py", "endless", "--out", "out", "--overwrite"],
        cwd=project,
        env=os.environ | {"COHORTKIT_CACHE": str(tmp_path)},
    )
    try:
        wait_for(process, project, ".out.*/half.txt")
        process.send_signal(number)
        assert process.wait(timeout=30) == 128 + number
    finally:
        process.kill()
    assert contents(project) == before


def test_a_full_disk_gives_one_line_and_keeps_the_earlier_folder(project):
    before = contents(project)
    finished = run_with_file_limit(command("--overwrite", "--seed", "1"), project, blocks=40)
    assert finished.returncode == 1 and len(finished.stderr.splitlines()) == 1
    assert "too large" in finished.stderr and contents(project) == before


def test_a_full_disk_keeps_the_earlier_saved_model(project):
    before = contents(project)
    code = "import cohortkit as ck; ck.load('out/model.npz').save('out/model.npz')"
    finished = run_with_file_limit([sys.executable, "-c", code], project, blocks=1)
    assert "too large" in finished.stderr and contents(project) == before


def test_two_runs_at_once_leave_one_whole_folder(project):
    runs = [subprocess.Popen(command("--overwrite", "--seed", seed), cwd=project) for seed in "23"]
    assert [run.wait() for run in runs] == [0, 0]
    record = json.loads((project / "out/run.json").read_text())
    assert sorted(record["files"]) == files_below(project / "out")
    assert ck.load(project / "out/model.npz").settings["seed"] == record["seed"]


def test_a_kill_while_writing_keeps_the_earlier_folder(project):
    before = contents(project / "out")
    process = subprocess.Popen(command("--overwrite", "--seed", "1"), cwd=project)
    wait_for(process, project, ".out.*")
    process.kill()
    process.wait()
    assert contents(project / "out") == before
    assert [path.parent.name for path in project.glob("*/run.json")] == ["out"]
