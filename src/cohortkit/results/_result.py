"""The questions that every result answers."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import pandas as pd

from cohortkit.errors import InputError
from cohortkit.results._record import Record
from cohortkit.results._saving import Saved, write_saved
from cohortkit.tables.rows import RowCounts

Model = TypeVar("Model")
Subjects = TypeVar("Subjects")


class Result(ABC, Generic[Model, Subjects]):
    """A fitted analysis.

    `model` and `record` are all that is saved. Whatever concerns single people is in `subjects`, which a
    loaded result goes without.
    """

    analysis: ClassVar[str]
    model_type: ClassVar[type]
    _remedy: ClassVar[str] = "data= or a new fit"

    def __init__(self, model: Model, record: Record, subjects: Subjects | None = None) -> None:
        self.model = model
        self.record = record
        self.subjects = subjects

    @property
    def settings(self) -> dict[str, Any]:
        """The options that the fit used."""
        return self.record.settings

    @property
    def rows(self) -> RowCounts:
        """How many rows were read, used and left out, and why."""
        return self.record.rows

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """A row per term."""

    @abstractmethod
    def glance(self) -> pd.DataFrame:
        """A row per fitted model."""

    @abstractmethod
    def augment(self, data: Any = None) -> pd.DataFrame:
        """A row per subject: the input's columns, then ours. A loaded result needs `data`."""

    @abstractmethod
    def predict(self, new: Any) -> pd.DataFrame:
        """Predictions for new people."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as arrays and JSON in one ``.npz`` file, which holds no subject's row."""
        write_saved(Path(path), self.analysis, self._complete_model(), self.record)

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        """The result that a file holds; `cohortkit.load` calls this."""
        return cls(saved.model(cls.model_type), saved.record)

    def subjects_for(self, purpose: str) -> Subjects:
        """`subjects`, or the error that a loaded result gives for `purpose`."""
        if self.subjects is None:
            raise InputError(f"A saved model holds no subject's row, so {purpose} needs {self._remedy}.")
        return self.subjects

    def _complete_model(self) -> Model:
        """The model to save. Override to fill in what is computed on first use."""
        return self.model
