"""What the caller says about a matrix, and the choices that every reader makes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from cohortkit.choices import MatrixOrientation, MatrixScale
from cohortkit.clock._data.ids import (
    is_detection_column,
    is_probe,
    mostly_probes,
    quote,
    site_of,
)
from cohortkit.errors import InputError, check_choice
from cohortkit.text import Text


@dataclass(frozen=True)
class Request:
    """How to read a matrix. `probes` are the only ones wanted, if given."""

    scale: MatrixScale | None = None
    orientation: MatrixOrientation | None = None
    encoding: str | None = None
    probes: dict[str, None] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.scale is not None:
            check_choice("scale", self.scale, get_args(MatrixScale))
        if self.orientation is not None:
            check_choice("orientation", self.orientation, get_args(MatrixOrientation))

    def wanted(self, probes: Sequence[str]) -> list[int]:
        """The positions of the wanted probes."""
        if self.probes is None:
            return list(range(len(probes)))
        sites = map(site_of, probes) if "_" in "".join(probes) else probes
        return [at for at, site in enumerate(sites) if site in self.probes]

    def none_found(self, probes: Sequence[str], source: str) -> InputError:
        if self.probes is None:
            return InputError(f"{source} holds no probes.")
        return InputError(
            f"None of the clock's probes is in {source}. The clock has {quote(list(self.probes)[:4])}; "
            f"the matrix has {quote(probes)}."
        )

    def choose_probes(self, names: Sequence[str], source: str) -> tuple[list[int], list[Text]]:
        """The wanted positions on an axis of probes, less any column such as age or sex among real probes."""
        kept, notes = self.wanted(names), []
        if self.probes is None and self.scale != "raw" and mostly_probes(names):
            kept = [at for at in kept if is_probe(names[at])]
            if others := [name for name in names if not is_probe(name)]:
                notes.append(left_out(others))
        if not kept:
            raise self.none_found(names, source)
        return kept, notes


def choose_samples(names: Sequence[str]) -> tuple[list[int], list[Text]]:
    """The positions on an axis of samples that are not detection p-values."""
    kept = [at for at, name in enumerate(names) if not is_detection_column(name)]
    dropped = len(names) - len(kept)
    return kept, [
        Text("Columns of detection p-values were left out: {count:,}.", count=dropped)
    ] if dropped else []


def left_out(names: Sequence[str]) -> Text:
    return Text(
        "Entries of the matrix that are neither probes nor samples were left out ({count:,}): {names}.",
        count=len(names),
        names=[name[:40] for name in names[:5]],
    )
