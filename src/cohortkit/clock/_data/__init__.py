"""Methylation matrices and sample sheets: from users' files to checked blocks of betas.

Text goes through `stream`, `layout` and `text`, and Python objects through `arrays`. Both hand blocks to a
`spool`, which gives a `Matrix` in memory or in a `store`. `samples` then joins the sample sheet.
"""

from cohortkit.clock._data.matrix import Block, Ids, Matrix, MemoryMatrix
from cohortkit.clock._data.opening import MatrixSource, import_matrix, open_matrix, parse_memory
from cohortkit.clock._data.samples import Samples, join_samples, read_sheet
from cohortkit.clock._data.store import Store

__all__ = [
    "Block",
    "Ids",
    "Matrix",
    "MatrixSource",
    "MemoryMatrix",
    "Samples",
    "Store",
    "import_matrix",
    "join_samples",
    "open_matrix",
    "parse_memory",
    "read_sheet",
]
