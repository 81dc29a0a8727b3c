"""Probe and sample ids: telling them apart, and the limits on both."""

import re
from collections.abc import Sequence
from typing import Literal

from cohortkit.choices import MatrixOrientation
from cohortkit.errors import InputError
from cohortkit.tables import is_summary_word

MAX_PROBES = 2_000_000
MAX_SAMPLES = 250_000
MAX_ID_LENGTH = 100

_PROBE = re.compile(r"(cg|rs)\d+(_\w+)?|ch\.\S+|nv-\S+|ctl_\S+")
_REPLICATE = re.compile(r"_[TB][CO][12]\d+$")
_DETECTION = re.compile(r"detection[ ._-]?p", re.IGNORECASE)


def is_probe(name: str) -> bool:
    return _PROBE.fullmatch(name) is not None


def mostly_probes(names: Sequence[str]) -> bool:
    """Whether at least half of an even sample of the names are Illumina probe ids."""
    sample = [name for name in names[:: len(names) // 500 + 1] if name]
    return 2 * sum(map(is_probe, sample)) >= max(len(sample), 1)


def is_detection_column(name: str) -> bool:
    return _DETECTION.search(name) is not None


def site_of(probe: str) -> str:
    """A probe's id without the suffix that EPICv2 gives each of its replicates."""
    return _REPLICATE.sub("", probe) if "_" in probe else probe


def choose_orientation(
    given: MatrixOrientation | None, rows: Sequence[str], columns: Sequence[str], source: str
) -> MatrixOrientation:
    """The axis whose ids look like probes, which must not contradict the option."""
    down, across = mostly_probes(rows), mostly_probes(columns)
    if down == across:
        if given is None:
            hint = " If it is the sample sheet, give the matrix first." * ("age" in map(str.lower, columns))
            raise InputError(
                f"Cannot tell which axis of {source} holds the probes: its rows are named {quote(rows)} and "
                f"its columns {quote(columns)}. Set orientation to probes-in-rows or samples-in-rows.{hint}"
            )
        return given
    found: MatrixOrientation = "probes-in-rows" if down else "samples-in-rows"
    if given not in (None, found):
        raise InputError(
            f"orientation is {given}, but the ids of {source} show {found}. Leave the option out."
        )
    return found


def check_size(count: int, kind: Literal["probe", "sample"], source: str) -> None:
    limit = MAX_PROBES if kind == "probe" else MAX_SAMPLES
    if count > limit:
        raise InputError(f"{source} has more than {limit:,} {kind}s, which is the limit.")


def check_ids(names: Sequence[str], kind: Literal["probe", "sample"], source: str) -> None:
    """Refuse ids that are too many, too long, blank or repeated, and totals posing as ids."""
    check_size(len(names), kind, source)
    if not names:
        raise InputError(f"{source} holds no {kind}s.")
    if len(longest := max(names, key=len)) > MAX_ID_LENGTH:
        raise InputError(f"{source} has a {kind} id of over {MAX_ID_LENGTH} characters: {longest[:40]!r}...")
    distinct = set(names)
    if "" in distinct:
        raise InputError(f"In {source}, {kind} number {names.index('') + 1:,} has values but no id.")
    if len(distinct) < len(names):
        first: dict[str, int] = {}
        for position, name in enumerate(names, 1):
            if first.setdefault(name, position) != position:
                raise InputError(
                    f"The {kind} id {name!r} is repeated in {source}, as {kind}s {first[name]:,} and "
                    f"{position:,}. Remove or rename one."
                )
    for name in names if kind == "sample" else (names[0], *names[-5:]):
        if not name[-1].isdigit() and is_summary_word(name):
            raise InputError(f"{source} has a {kind} named {name!r}, which looks like a summary. Remove it.")


def quote(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    return ", ".join(repr(str(name)[:40]) for name in names[:3]) + (" and others" if len(names) > 3 else "")
