"""The numbers of tables and figures, the same in every format."""

from cohortkit.report._document import Document, Figure, Table
from cohortkit.text import Text


def numbering(document: Document) -> dict[Table | Figure, str]:
    labels: dict[Table | Figure, str] = {}
    for number, table in enumerate(document.blocks(Table), 1):
        labels[table] = str(Text("Table {number}.", number=number))
    for number, figure in enumerate(document.blocks(Figure), 1):
        labels[figure] = str(Text("Figure {number}.", number=number))
    return labels
