"""The saved-model format: a JSON header and plain arrays in one ``.npz``. Nothing in it is code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin
from zipfile import ZipFile

import numpy as np
import numpy.typing
import pandas as pd

import cohortkit
from cohortkit.errors import InputError
from cohortkit.results._record import Record
from cohortkit.results.atomic import new_file
from cohortkit.text import Text

FORMAT = 1
MAX_UNPACKED_BYTES = 900 * 2**20

# No column or level has this name, so a user's mapping is never taken for one of our tags.
_TAG = "\x00type"

Part = TypeVar("Part")


@dataclass(frozen=True)
class Saved:
    """A model file's content, before an analysis gives it its types."""

    path: Path
    analysis: str
    record: Record
    fields: dict[str, Any]

    def model(self, model_type: type[Part]) -> Part:
        """The model as `model_type`: a dataclass that may declare only the fields that it needs."""
        with _naming_damage(self.path):
            model: Part = _converter().structure(self.fields, model_type)
        return model


def write_saved(path: Path, analysis: str, model: Any, record: Record) -> None:
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT,
        "version": cohortkit.__version__,
        "analysis": analysis,
        "record": _converter().unstructure(record),
        "model": _converter().unstructure(model),
    }
    text = json.dumps(header, default=lambda value: _encode(value, arrays))
    if len(text) + sum(array.nbytes for array in arrays.values()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The model is over {MAX_UNPACKED_BYTES >> 20} MiB, so it could not be loaded again."
        )
    with new_file(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)


def read_saved(source: str | PathLike[str]) -> Saved:
    """Read a model file, refusing one that is missing, damaged, too large or from a newer format."""
    path = Path(source).expanduser()
    if not path.is_file():
        hint = " Name the model.npz inside it." if path.is_dir() else ""
        raise InputError(f"{path} is not a model file: {'it is a folder' if hint else 'no such file'}.{hint}")
    with _naming_damage(path):
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB, the limit for a model."
                )
        with np.load(path, allow_pickle=False) as arrays:
            text = arrays["header"].tobytes()
            if (found := json.loads(text)["format"]) > FORMAT:
                raise InputError(
                    f"{path} has format {found}, newer than this cohortkit reads ({FORMAT}). "
                    "Upgrade cohortkit."
                )
            header = json.loads(text, object_hook=lambda value: _decode(value, arrays))
        if header["analysis"] not in cohortkit.ANALYSES:
            raise ValueError(header["analysis"])
        return Saved(
            path, header["analysis"], _converter().structure(header["record"], Record), header["model"]
        )


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # zipfile, each decompressor, NumPy and cattrs have their own
        raise InputError(f"{path} is damaged or truncated, or is not a cohortkit model.") from error


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return {_TAG: "objects", "values": value.tolist()}
        arrays[name := f"array{len(arrays)}"] = value
        return {_TAG: "array", "name": name}
    if isinstance(value, pd.DataFrame):
        return {_TAG: "frame", "columns": [[name, _column(value[name])] for name in value.columns]}
    if isinstance(value, Text):
        return {_TAG: "text", "template": value.template, "values": value.values}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, PathLike):
        return Path(value).name
    if value is pd.NA:
        return None
    raise TypeError(f"A model cannot hold a {type(value).__name__}.")


def _column(column: pd.Series) -> Any:
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return {_TAG: "column", "dtype": column.dtype.name, "values": column.tolist()}


def _decode(value: dict[str, Any], arrays: Any) -> Any:
    match value.get(_TAG):
        case "array":
            return arrays[value["name"]]
        case "objects":
            return np.array(value["values"], dtype=object)
        case "column":
            return pd.Series(value["values"], dtype=value["dtype"])
        case "frame":
            return pd.DataFrame(dict(value["columns"]))
        case "text":
            return Text(value["template"], **value["values"])
    return value


@cache
def _converter() -> Any:
    """Turns dataclasses into mappings and back, leaving what `_encode` knows as it is."""
    from cattrs import Converter

    converter = Converter()
    converter.register_structure_hook_func(_is_leaf, lambda value, _: value)
    converter.register_unstructure_hook_func(_is_leaf, lambda value: value)
    return converter


def _is_leaf(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        options = [option for option in get_args(annotation) if option is not type(None)]
        return len(options) > 1 and not any(is_dataclass(option) for option in options)
    return (get_origin(annotation) or annotation) in (np.ndarray, np.typing.NDArray, pd.DataFrame, Text)
