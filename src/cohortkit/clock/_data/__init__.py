"""Methylation matrices and sample sheets: from users' files to checked blocks of betas."""

from cohortkit.clock._data.matrix import Block, Ids, Matrix, MemoryMatrix

__all__ = ["Block", "Ids", "Matrix", "MemoryMatrix"]
