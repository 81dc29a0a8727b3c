"""A document as plain text."""

from textwrap import fill

from rich.cells import cell_len

from cohortkit.report._cells import cells
from cohortkit.report._document import Block, Bullets, Document, Figure, Table
from cohortkit.text import shown

_WIDTH = 100


def as_plain_text(document: Document) -> str:
    parts = [f"{shown(document.title)}\n{shown(document.subtitle)}".strip()]
    for section in document.sections:
        blocks = [text for block in section.blocks if (text := _block(block))]
        if blocks and section.title != document.title:
            parts.append(f"== {shown(section.title)} ==")
        parts += blocks
    return "\n\n".join(parts)


def _block(block: Block) -> str:
    match block:
        case Figure():
            return ""
        case Bullets():
            return "\n".join(_wrap(f"- {item}", indent="  ") for item in block.items)
        case Table():
            return "\n".join(
                [_wrap(block.caption), *_grid(block), *([_wrap(block.note)] if block.note else [])]
            )
    return _wrap(block)


def _wrap(text: object, indent: str = "") -> str:
    return fill(shown(text), _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _grid(table: Table) -> list[str]:
    grid = cells(table)
    widths = [max(map(cell_len, column)) for column in zip(grid.headers, *grid.rows, strict=True)]
    lines = []
    for row in (grid.headers, ["-" * width for width in widths], *grid.rows):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        aligned = [
            gap + cell if right else cell + gap
            for cell, gap, right in zip(row, gaps, grid.numeric, strict=True)
        ]
        lines.append("  ".join(aligned).rstrip())
    return lines
