import ast
import subprocess
import sys
from pathlib import Path

import pytest

import cohortkit

SOURCE = Path(cohortkit.__file__).parent
LAYERS = [
    ["__main__"],
    ["cli"],
    ["_load", "_demo_cohort"],
    cohortkit.ANALYSES,
    ["report"],
    ["results"],
    ["tables"],
    ["compute"],
    ["text"],
    ["errors", "choices"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_down_and_no_analysis_imports_another():
    wrong = []
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "__init__.py"}:
        home = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for root, *parts in imported_modules(path):
            if root == "cohortkit" and parts and parts[0] in DEPTH.keys() - {home}:
                wrong += [(path, parts)] * (DEPTH[parts[0]] <= DEPTH[home])
    assert not wrong


@pytest.mark.parametrize("code", ["import cohortkit", "from cohortkit.cli import run; run(['--help'])"])
def test_start_up_loads_no_numerical_library(code):
    check = f"{code}\nimport sys; assert not {{'numpy', 'pandas', 'numba', 'matplotlib'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)
