"""A document's tables as LaTeX."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cohortkit.report._cells import Cells
from cohortkit.report._document import Document, Table
from cohortkit.report._panels import panels
from cohortkit.text import Text, shown

_PAGE_LINES = 42
_RULE_LINES = 3


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name.title() if letter.isupper() else name}$"


_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or they are read as options of the line break
    | {letter: _greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "−": "$-$",
        "⁻": r"\textsuperscript{-}",
        "∞": r"$\infty$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "\u2003": r"\quad{}",
    }
)


def as_latex(document: Document) -> str:
    preface = (
        "% Needs \\usepackage{booktabs,adjustbox}; Chinese text also needs XeLaTeX with \\usepackage{ctex}.\n"
    )
    return "\n".join([preface, *(text for table in document.blocks(Table) for text in _floats(table))])


def _floats(table: Table) -> Iterator[str]:
    """A float for each page, because LaTeX would let a longer one run off the paper."""
    pages = _pages(table)
    for page in pages:
        if page is pages[0]:
            caption = rf"\caption{{{_escaped(table.caption)}}}\label{{tab:{table.name}}}"
        else:
            caption = rf"\addtocounter{{table}}{{-1}}\caption[]{{{_escaped(Text('Continued.'))}}}"
        note = table.note if page is pages[-1] else None
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\small",
            caption,
            "\n\\par\\medskip\n".join(map(_tabular, page)),
            *([rf"\par\smallskip\footnotesize {_escaped(note)}"] if note else []),
            r"\end{table}",
        ]
        yield "\n".join(lines) + "\n"


def _pages(table: Table) -> list[list[Cells]]:
    most = _PAGE_LINES - _RULE_LINES
    pages: list[list[Cells]] = [[]]
    for panel in panels(table):
        for start in range(0, len(panel.rows) or 1, most):
            piece = replace(panel, rows=panel.rows[start : start + most])
            if sum(len(each.rows) + _RULE_LINES for each in (*pages[-1], piece)) > _PAGE_LINES:
                pages.append([])
            pages[-1].append(piece)
    return pages


def _tabular(grid: Cells) -> str:
    lines = [
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in grid.numeric)}}}",
        r"\toprule",
        _row(grid.headers),
        r"\midrule",
        *map(_row, grid.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
    ]
    return "\n".join(lines)


def _row(texts: Iterable[str]) -> str:
    return " & ".join(map(_escaped, texts)) + r" \\"


def _escaped(text: object) -> str:
    return shown(text).translate(_ESCAPES)
