"""Renders the paragraphs, tables and figures that a result hands it. Knows no analysis."""

from cohortkit.report._baseline import FEW_VALUES, baseline_table
from cohortkit.report._canvas import COLOURS, Canvas, series_style
from cohortkit.report._document import Block, Bullets, Document, Figure, Section, Table
from cohortkit.report._files import write_every_format
from cohortkit.report._html import index_page
from cohortkit.report._marks import GUIDE, forest, numbers_at_risk
from cohortkit.report._reported import Content, Reported

__all__ = [
    "COLOURS",
    "FEW_VALUES",
    "GUIDE",
    "Block",
    "Bullets",
    "Canvas",
    "Content",
    "Document",
    "Figure",
    "Reported",
    "Section",
    "Table",
    "baseline_table",
    "forest",
    "index_page",
    "numbers_at_risk",
    "series_style",
    "write_every_format",
]
