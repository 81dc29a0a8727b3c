"""Finished stages of a long run, kept on disk so that an interrupted one can go on."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

import cohortkit
from cohortkit.errors import InputError
from cohortkit.results import Record, read_saved, write_saved
from cohortkit.tables import RowCounts

Stage = TypeVar("Stage")


@dataclass(frozen=True)
class Checkpoints:
    """Files in `folder`, named after `run`: a digest of everything that shapes the results."""

    folder: Path | None = None
    run: str = ""

    def of(self, *inputs: object) -> "Checkpoints":
        """The stages that depend on these inputs too."""
        if self.folder is None:
            return self
        digest = hashlib.sha256(repr([cohortkit.__version__, self.run, *map(_in_full, inputs)]).encode())
        return Checkpoints(self.folder.resolve(), digest.hexdigest()[:24])

    def load(self, name: str, kind: type[Stage]) -> Stage | None:
        """A finished stage, or None if it is absent or damaged."""
        if self.folder is None:
            return None
        try:
            return read_saved(self._path(name)).model(kind)
        except InputError:
            return None

    def keep(self, name: str, stage: object) -> None:
        if self.folder is not None:
            write_saved(self._path(name), "clock", stage, Record({}, RowCounts(0)))

    def stage(self, name: str, kind: type[Stage], compute: Callable[[], Stage]) -> Stage:
        """The stored stage, or else the one computed and stored now."""
        if (stage := self.load(name, kind)) is None:
            stage = compute()
            self.keep(name, stage)
        return stage

    def _path(self, name: str) -> Path:
        assert self.folder is not None
        return self.folder / f"stage-{self.run}-{name}.npz"


def _in_full(value: object) -> object:
    """NumPy abbreviates a long array when it prints one."""
    if isinstance(value, dict):
        return {key: _in_full(each) for key, each in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value
