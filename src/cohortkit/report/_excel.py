"""A document's tables as a workbook: a sheet each, numbers unrounded, text never a formula."""

from io import BytesIO
from math import isfinite
from numbers import Real

import pandas as pd
from xlsxwriter import Workbook

from cohortkit.report._captions import numbering
from cohortkit.report._cells import separate_headers
from cohortkit.report._document import Document, Table
from cohortkit.text import shown


def as_excel(document: Document) -> bytes:
    labels = numbering(document)
    with Workbook(file := BytesIO(), {"in_memory": True}) as book:
        heading = book.add_format({"bold": True, "top": 2, "bottom": 1})
        for table in document.blocks(Table):
            sheet = book.add_worksheet(labels[table].rstrip("."))
            for column, (name, header) in enumerate(separate_headers(table).items()):
                sheet.write_string(1, column, header, heading)
                for row, value in enumerate(table.frame[name].tolist(), 2):
                    if isinstance(value, bool):
                        sheet.write_boolean(row, column, value)
                    elif isinstance(value, Real) and isfinite(value):
                        sheet.write_number(row, column, value)
                    elif not pd.isna(value):
                        sheet.write_string(row, column, shown(value))
            sheet.autofit()  # before the caption and note, which would widen the first column
            sheet.write_string(0, 0, f"{labels[table]} {shown(table.caption)}")
            if table.note:
                sheet.write_string(len(table.frame) + 3, 0, shown(table.note))
    return file.getvalue()
