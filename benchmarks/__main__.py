"""``python -m benchmarks [SUITE ...] [--cpu]``: cohortkit beside its peers, as a Markdown table."""

import argparse
import os
import time
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Comparison, Timing

SUITES = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"harness"})


def main() -> None:
    parser = argparse.ArgumentParser(description="Time cohortkit beside each installed peer.")
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a busy machine")
    options = parser.parse_args()
    if options.cpu:
        harness.clock = time.process_time
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[name] = "1"  # for R, and for peers that are yet to be imported
    warnings.simplefilter("ignore")
    skipped: set[str] = set()
    for suite in options.suites:
        print(f"\n## {suite}\n\n| Work | cohortkit | Peers | Ratio | Goal |\n|---|---|---|---|---|")
        for comparison in import_module(f"benchmarks.{suite}").comparisons():
            skipped |= {peer.name for peer in comparison.peers if peer.seconds is None}
            print(row(comparison), flush=True)
    print(f"\nSkipped, because they are not installed: {', '.join(sorted(skipped)) or 'none'}.")


def row(comparison: Comparison) -> str:
    peers = sorted((peer for peer in comparison.peers if peer.seconds), key=lambda peer: peer.seconds)
    ratio = peers[0].seconds / comparison.ours.seconds if peers else None
    goal = ""
    if comparison.seconds:
        goal = f"{comparison.seconds:g} s" + (
            ", **missed**" if comparison.ours.seconds > comparison.seconds else ""
        )
    elif comparison.ratio:
        goal = f"{comparison.ratio:g}x" + (", **missed**" if ratio and ratio < comparison.ratio else "")
    others = "; ".join(f"{peer.name} {cell(peer)}" for peer in peers)
    cells = [
        comparison.work,
        cell(comparison.ours),
        others,
        f"{ratio:.{1 if ratio >= 2 else 2}f}x" if ratio else "",
        goal,
    ]
    return f"| {' | '.join(cells)} |"


def cell(timing: Timing) -> str:
    duration = f"{timing.seconds * 1000:.3g} ms" if timing.seconds < 0.9995 else f"{timing.seconds:.3g} s"
    return f"{duration} ({timing.accuracy})" if timing.accuracy else duration


if __name__ == "__main__":
    main()
