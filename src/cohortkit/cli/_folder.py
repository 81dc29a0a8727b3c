"""The output folder: what goes in it, and when it may be replaced."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from cohortkit.cli import _run_record
from cohortkit.cli.options import Output
from cohortkit.compute import workers
from cohortkit.errors import InputError
from cohortkit.report import Document, Reported, write_every_format
from cohortkit.results.atomic import check_folder, new_folder
from cohortkit.tables import write_csv

if TYPE_CHECKING:
    from cohortkit.cli._invocation import Invocation


def check_output(output: Output, inputs: Sequence[Path]) -> None:
    """Refuse a bad folder before the work starts."""
    for path in inputs:
        if path.resolve().is_relative_to(output.out.resolve()):
            raise InputError(f"{output.out} holds the input {path}. Name another folder for --out.")
        if path.is_dir() and output.out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{output.out} lies inside the input {path}. Name another folder for --out.")
    check_folder(output.out, _run_record.files_written, overwrite=output.overwrite)


def deliver(invocation: "Invocation", output: Output) -> str:
    """Run the command, write what it returns with ``run.json``, and return the text to print."""
    returned = invocation.command(*invocation.bound.args, **invocation.bound.kwargs)
    products = returned if isinstance(returned, tuple) else (returned,)
    result = next((product for product in products if isinstance(product, Reported)), None)
    with (
        workers(invocation.jobs),
        new_folder(output.out, _run_record.files_written, overwrite=output.overwrite) as folder,
    ):
        write_products(products, folder)
        _run_record.write(folder, invocation, result)
        main_page = next((name for name in ("index.html", "report.html") if (folder / name).exists()), "")
    printed = [text for product in products if (text := _printed(product))]
    return "\n\n".join([*printed, f"Wrote {output.out / main_page}"])


def write_products(products: Sequence[Any], folder: Path) -> None:
    """Write each product in its own way.

    A result gives the standard folder, and a document its report and tables. A mapping gives a CSV file for
    each name and frame. A function writes into the folder itself. A string is only printed.
    """
    for product in products:
        match product:
            case Reported():
                write_every_format(product.document(), folder)
                tables = {"terms": product.tidy(), "models": product.glance(), "subjects": product.augment()}
                _write_tables(tables, folder)
                product.save(folder / "model.npz")
            case Document():
                write_every_format(product, folder)
                _write_tables(product.tables, folder)
            case Mapping():
                _write_tables(product, folder)
            case str():
                pass
            case _:
                product(folder)


def _write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    for name, frame in tables.items():
        write_csv(frame, folder / f"{name}.csv")


def _printed(product: Any) -> str:
    if isinstance(product, Reported):
        return str(product.summary(warnings=False))  # they go to standard error
    return str(product) if isinstance(product, Document | str) else ""
