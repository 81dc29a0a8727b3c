import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from cohortkit.cli import run

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("COHORTKIT_NO_SKIPS") else pytest.skip)(reason)


def shared_folder(name):
    if not (SHARED / name).is_dir():
        skip_outside_ci(f"needs ../shared/{name}, which is not part of the repository")
    return SHARED / name


@pytest.fixture(scope="session")
def program():
    """The path of an installed program: program("chromium")."""
    return lambda name: shutil.which(name) or skip_outside_ci(f"needs {name}, which is not installed")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets."""
    return shared_folder("data")


@pytest.fixture(scope="session")
def reference():
    """Peers' stored answers: reference("hazard")."""
    folder = shared_folder("reference")
    return lambda analysis: json.loads((folder / f"{analysis}.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def client():
    """A real Dask scheduler and two worker processes, on loopback."""
    import distributed

    # Even without a dashboard a scheduler serves HTTP, by default on a fixed port.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_kwargs": http}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process, and gives its status, out and err."""

    def invoke(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return invoke
