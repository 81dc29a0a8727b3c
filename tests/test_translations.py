import ast
import tomllib
from pathlib import Path
from string import Formatter

import cohortkit
from cohortkit.text import Text, catalogue, speaking

SOURCE = Path(cohortkit.__file__).parent


def templates():
    """Each Text's template, with a file that uses it."""
    found = {}
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if (
                isinstance(node, ast.Call)
                and getattr(node.func, "id", "") == "Text"
                and path.name not in ("_saving.py", "store.py")  # they restore stored sentences
            ):
                assert isinstance(node.args[0], ast.Constant), (
                    f"{path}:{node.lineno} needs a literal template"
                )
                assert fields(node.args[0].value) <= {k.arg for k in node.keywords} or not all(
                    k.arg for k in node.keywords
                ), f"{path}:{node.lineno} lacks a value"
                found[node.args[0].value] = str(path.relative_to(SOURCE))
    return found


def fields(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def test_every_sentence_has_a_translation_and_every_translation_a_sentence():
    english, chinese = templates(), catalogue("zh")
    problems = [f"missing, {path}: {text!r}" for text, path in english.items() if text not in chinese]
    problems += [f"stale: {text!r}" for text in chinese if text not in english]
    problems += [f"other fields: {text!r}" for text in chinese if fields(text) != fields(chinese[text])]
    assert not problems, "\n".join(problems)


def test_files_agree_on_a_sentence_that_they_share():
    for path in (SOURCE / "locales" / "zh").glob("*.toml"):
        entries = tomllib.loads(path.read_text(encoding="utf-8"))
        assert {text: catalogue("zh")[text] for text in entries} == entries, path.name


def test_values_are_formatted_in_the_language_and_never_read_as_templates():
    text = Text("{n:|row|rows}, p {p:p}: {items}", n=1200, p=0.0004, items=["{n}", Text("yes")])
    assert str(text) == "1,200 rows, p < 0.001: {n}, yes"
    with speaking("zh"):
        assert str(text).endswith("{n}、是")
