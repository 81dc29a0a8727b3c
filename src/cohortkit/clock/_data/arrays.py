"""Reading a matrix that is already in Python: a frame, an AnnData or an open HDF5 data set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.choices import MatrixOrientation
from cohortkit.clock._data import scales
from cohortkit.clock._data.ids import check_ids, choose_orientation, mostly_probes
from cohortkit.clock._data.matrix import Block, Matrix, Origin
from cohortkit.clock._data.request import Request, choose_samples
from cohortkit.clock._data.spool import BLOCK_CELLS, Spool, Workspace
from cohortkit.errors import InputError
from cohortkit.tables import as_frame, identifiers, is_categorical, numbers

_PROBE_NAMES = ("probes", "probe_ids", "cpgsite", "cpg")
_SAMPLE_NAMES = ("samples", "sample_ids", "sample_id")


@dataclass(frozen=True)
class _Labelled:
    """Any two-way array with names. `cells` takes sorted row and column positions."""

    name: str
    rows: list[str]
    columns: list[str]
    cells: Callable[[list[int], list[int]], Any]
    convention: MatrixOrientation | None = None
    sheet: pd.DataFrame | None = None


def read_array(source: Any, request: Request, workspace: Workspace) -> Matrix:
    """The matrix in a Python object, with probes in rows, as betas. The object is never changed."""
    array = _label(source)
    stated = request.orientation or (None if mostly_probes(array.rows + array.columns) else array.convention)
    by_probe = choose_orientation(stated, array.rows, array.columns, array.name) == "probes-in-rows"
    probes, samples = (array.rows, array.columns) if by_probe else (array.columns, array.rows)
    kept_probes, probe_notes = request.choose_probes(probes, array.name)
    kept_samples, sample_notes = choose_samples(samples)
    probe_ids, sample_ids = [probes[at] for at in kept_probes], [samples[at] for at in kept_samples]
    check_ids(probe_ids, "probe", array.name)
    check_ids(sample_ids, "sample", array.name)

    def read(positions: list[int]) -> Block:
        with np.errstate(over="ignore"):
            cells = (
                array.cells(positions, kept_samples) if by_probe else array.cells(kept_samples, positions).T
            )
            return np.array(cells, dtype=np.float32, order="C")

    def place(start: int, row: int, column: int) -> str:
        return f"Probe {probe_ids[start + row]!r}, sample {sample_ids[column]!r} of {array.name}"

    step = max(1, BLOCK_CELLS // len(samples))
    first = read(kept_probes[:: len(kept_probes) // 500 + 1][:step])
    scale, clipped = scales.choose_scale(request.scale, first, False, array.name), 0
    with Spool(workspace, scale != "raw") as spool:
        for start in range(0, len(kept_probes), step):
            block = read(kept_probes[start : start + step])
            clipped += scales.to_betas(block, scale, partial(place, start))
            spool.append(block, (start + len(block)) / len(kept_probes))
        notes = (*probe_notes, *sample_notes, *scales.scale_notes(scale, clipped))
        return spool.finish(probe_ids, sample_ids, Origin(scale != "raw", notes, array.sheet))


def _label(source: Any) -> _Labelled:
    if isinstance(source, tuple) and len(source) == 3:
        return _from_parts(*source)
    if hasattr(source, "obs_names"):
        return _from_anndata(source)
    if hasattr(source, "dims") and hasattr(source, "parent"):
        return _from_hdf5(source)
    if isinstance(source, pd.Series):
        return _from_frame(source.to_frame())
    if hasattr(source, "columns"):
        return _from_frame(source if isinstance(source, pd.DataFrame) else as_frame(source))
    raise InputError(
        f"A matrix must be a path, a frame, an AnnData, an HDF5 data set or (values, probe ids, sample ids), "
        f"not {type(source).__name__}."
    )


def _from_frame(frame: pd.DataFrame) -> _Labelled:
    rows = _names(frame.index)
    numbered = pd.api.types.is_integer_dtype(frame.index) and frame.index.name is None
    if numbered and frame.shape[1] > 1 and _starts_with_ids(frame):
        rows = [name or "" for name in identifiers(frame.iloc[:, :1], frame.columns[0])]
        frame = frame.iloc[:, 1:]
    is_text = np.array([kind.kind not in "fiu" for kind in frame.dtypes], dtype=bool)

    def cells(down: list[int], across: list[int]) -> Any:
        part = frame.iloc[_as_slice(down), _as_slice(across)]
        if is_text[across].any():
            part = part.assign(
                **{name: numbers(part, name, infinite=True) for name in part.columns[is_text[across]]}
            )
        return part.to_numpy(dtype=np.float32, na_value=np.nan)

    frame = frame.set_axis(_names(frame.columns), axis=1)
    return _Labelled("the matrix", rows, list(frame.columns), cells)


def _starts_with_ids(frame: pd.DataFrame) -> bool:
    first = frame.iloc[:, :1]
    if mostly_probes(_names(frame.columns)):
        return not mostly_probes(_names(first.columns))
    return bool(is_categorical(first, first.columns[0]))


def _from_anndata(data: Any) -> _Labelled:
    if data.X is None:
        raise InputError("The AnnData has no values in X.")
    rows, columns = _names(data.obs_names), _names(data.var_names)
    about, samples = (data.var, columns) if mostly_probes(rows) else (data.obs, rows)
    sheet = about.drop(columns="sample_id", errors="ignore").reset_index(drop=True)
    sheet.insert(0, "sample_id", samples)
    return _Labelled("the AnnData", rows, columns, _slicer(data.X), "samples-in-rows", sheet)


def _from_hdf5(values: Any) -> _Labelled:
    """Ids come from dimension scales, or from attributes or neighbours with the usual names."""
    if values.ndim == 2 and all(len(axis) for axis in values.dims):
        rows, columns = (_names(axis[0][:]) for axis in values.dims)
        return _Labelled("the HDF5 data set", rows, columns, _slicer(values))
    probes, samples = (
        next(
            (home[name][:] for home in (values.attrs, values.parent) for name in names if name in home), None
        )
        for names in (_PROBE_NAMES, _SAMPLE_NAMES)
    )
    if probes is None or samples is None:
        raise InputError(
            "The HDF5 data set has no ids. Attach dimension scales, keep data sets named probes and samples "
            "beside it, or pass (data set, probe ids, sample ids)."
        )
    return _from_parts(values, probes, samples)


def _from_parts(values: Any, probes: Any, samples: Any) -> _Labelled:
    """The shape gives the orientation; a square array has its probes in rows."""
    probes, samples = _names(probes), _names(samples)
    if values.shape == (len(probes), len(samples)):
        return _Labelled("the matrix", probes, samples, _slicer(values), "probes-in-rows")
    if values.shape == (len(samples), len(probes)):
        return _Labelled("the matrix", samples, probes, _slicer(values), "samples-in-rows")
    raise InputError(
        f"Values of shape {values.shape} do not fit {len(probes):,} probe ids and {len(samples):,} sample "
        "ids."
    )


def _slicer(values: Any) -> Callable[[list[int], list[int]], Any]:
    if values.dtype.kind not in "fiu":
        raise InputError(f"The matrix must hold numbers, not {values.dtype}.")

    def cells(down: list[int], across: list[int]) -> Any:
        # HDF5 takes a list on one axis only; the axis that is cut more goes first.
        if len(down) / values.shape[0] <= len(across) / values.shape[1]:
            part = values[_as_slice(down), :][:, _as_slice(across)]
        else:
            part = values[:, _as_slice(across)][_as_slice(down), :]
        return part.toarray() if hasattr(part, "toarray") else part

    return cells


def _as_slice(positions: list[int]) -> slice | list[int]:
    return (
        slice(positions[0], positions[-1] + 1) if positions[-1] - positions[0] < len(positions) else positions
    )


def _names(labels: Any) -> list[str]:
    return [(label.decode() if isinstance(label, bytes) else str(label)).strip() for label in list(labels)]
