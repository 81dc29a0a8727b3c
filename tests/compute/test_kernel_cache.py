import os
import subprocess
import sys

KERNEL = "from cohortkit.compute import kernel\n@kernel\n"
CALLEE = KERNEL + "def inner(x):\n    return x + {}\n"
CALLER = "from callee import inner\n" + KERNEL + "def outer(x):\n    return inner(x)\n"


def start(folder, cache, argument=1):
    environment = os.environ | {"COHORTKIT_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", f"import caller; print(caller.outer({argument}))"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=pipe, stderr=pipe, text=True)


def answer(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out.strip(), "Compiling" in err


def test_the_cache_is_shared_safely_and_follows_a_callee_in_another_file(tmp_path):
    (code := tmp_path / "code").mkdir()
    (code / "callee.py").write_text(CALLEE.format(1))
    (code / "caller.py").write_text(CALLER)
    cache = tmp_path / "cache"
    together = [start(code, cache, 1), start(code, cache, 0.5)]
    assert [answer(process) for process in together] == [("2", True), ("1.5", True)]
    assert [answer(start(code, cache, x)) for x in (1, 0.5)] == [("2", False), ("1.5", False)]
    (code / "callee.py").write_text(CALLEE.format(10))
    assert answer(start(code, cache)) == ("11", True)
    assert list(cache.rglob("*.nbi")) and not list(code.rglob("*.nb?"))
    assert answer(start(code, code / "callee.py" / "cannot-exist")) == ("11", True)
