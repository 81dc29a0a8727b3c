"""A document's tables as LaTeX."""

from collections.abc import Iterable

from cohortkit.report._cells import Cells
from cohortkit.report._document import Document, Table
from cohortkit.report._panels import panels
from cohortkit.text import shown

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or they are read as options of the line break
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "−": "$-$",
        "∞": r"$\infty$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "χ": r"$\chi$",
        "τ": r"$\tau$",
        "λ": r"$\lambda$",
        "α": r"$\alpha$",
        "Δ": r"$\Delta$",
        "\u2003": r"\quad{}",
    }
)


def as_latex(document: Document) -> str:
    preface = (
        "% Needs \\usepackage{booktabs,adjustbox}; Chinese text also needs XeLaTeX with \\usepackage{ctex}.\n"
    )
    return "\n".join([preface, *map(_table, document.blocks(Table))])


def _table(table: Table) -> str:
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{_escaped(table.caption)}}}",
        rf"\label{{tab:{table.name}}}",
        "\n\\par\\medskip\n".join(map(_tabular, panels(table))),
        *([rf"\par\smallskip\footnotesize {_escaped(table.note)}"] if table.note else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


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
