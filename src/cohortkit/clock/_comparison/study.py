"""The classic recipe and its traps, over repeated simulated cohorts."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cohortkit.clock._comparison.traps import TRAPS, run_traps
from cohortkit.compute import Floats, Scheduler, Seed, parallel_map, root_seed, stream, workers
from cohortkit.errors import check_count
from cohortkit.report import Bullets, Canvas, Document, Figure, Section, Table, series_style
from cohortkit.text import Text

_HEADERS = {
    "trap": Text("Classic step"),
    "classic_claimed": Text("Classic, claimed"),
    "classic_true": Text("Classic, true"),
    "sound_claimed": Text("Sound, claimed"),
    "sound_true": Text("Sound, true"),
    "harm": Text("Error added"),
    "optimism": Text("Error hidden"),
}
_ERRORS = list(_HEADERS)[1:5]


def study(
    runs: int = 20,
    *,
    n: int = 150,
    probes: int = 3000,
    seed: Seed = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Document:
    """Measure what each mistake of the classic recipe costs, and how much error it hides.

    Parameters
    ----------
    runs
        The number of simulated cohorts.
    n, probes
        The size of each.
    seed, jobs, scheduler
        The seed; the number of cores; and a Dask address or client.
    """
    check_count("runs", runs, 2, 10_000)
    check_count("n", n, 60, 5000)
    check_count("probes", probes, 200, 100_000)
    seeds = stream(root_seed(seed)).integers(2**30, size=runs).tolist()
    with workers(jobs, scheduler):
        found = parallel_map(run_traps, seeds, (n, probes), label="Simulating", processes=True)
    frame = pd.DataFrame([_summary(trap, np.array([run[trap] for run in found])) for trap in found[0]])
    design = Text(
        "Each of {runs:,} simulated cohorts had {n:,} samples and {probes:,} probes. The claimed error is "
        "the mean absolute error (MAE) in 5-fold cross-validation; the true error is that of the final model "
        "on 500 new samples. Unless the step says otherwise, the model is ridge on the 100 probes most "
        "correlated with age, and gaps make up 10% of cells where fills are compared. Cross-validation "
        "trains on four fifths of the samples, so a sound claim is a little too high.",
        runs=runs,
        n=n,
        probes=probes,
    )
    errors = Table(
        "errors",
        Text("Mean MAE in years."),
        frame[["trap", *_ERRORS]],
        _HEADERS,
        dict.fromkeys(_ERRORS, ".2f"),
    )
    effects = Table(
        "effects",
        Text(
            "Years of true error that each step adds, and by how much more than the sound way it understates "
            "its error."
        ),
        frame.drop(columns=_ERRORS),
        _HEADERS,
        {"harm": ".2f", "optimism": ".2f"},
        0.95,
    )
    figure = Figure("traps", Text("Claimed and true error of each classic step."), partial(_draw, frame))
    return Document(
        Text("The classic clock recipe and its traps"),
        [
            Section(Text("Findings"), [Bullets([_verdict(row) for _, row in frame.iterrows()])]),
            Section(Text("Design"), [design]),
            Section(Text("Results"), [errors, effects, figure]),
        ],
        Text("Simulated data"),
    )


def _summary(trap: str, errors: Floats) -> dict[str, object]:
    claimed, true, sound_claimed, sound_true = errors.T
    row: dict[str, object] = {"trap": TRAPS[trap], **dict(zip(_ERRORS, errors.mean(axis=0), strict=True))}
    for name, values in (
        ("harm", true - sound_true),
        ("optimism", true - claimed - (sound_true - sound_claimed)),
    ):
        margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
        row |= {
            name: values.mean(),
            f"{name}_low": values.mean() - margin,
            f"{name}_high": values.mean() + margin,
        }
    return row


def _verdict(row: pd.Series) -> Text:
    effects = []
    if row["harm_low"] > 0:
        effects.append(Text("adds {years:.2f} years of error", years=row["harm"]))
    if row["harm_high"] < 0:
        effects.append(Text("lowers the error by {years:.2f} years", years=-row["harm"]))
    if row["optimism_low"] > 0:
        effects.append(Text("hides {years:.2f} years of error", years=row["optimism"]))
    if row["optimism_high"] < 0:
        effects.append(Text("overstates the error by {years:.2f} years", years=-row["optimism"]))
    return Text("{step}: {effects}.", step=row["trap"], effects=effects or [Text("no clear effect here")])


def _draw(frame: pd.DataFrame, canvas: Canvas) -> None:
    axes, places = canvas.axes(width=7, height=1.3 + 0.3 * len(frame)), np.arange(len(frame))
    for index, (way, shift) in enumerate((("classic", -0.17), ("sound", 0.17))):
        style = series_style(index, markers=True) | {"linestyle": "none"}
        claimed, true = f"{way}_claimed", f"{way}_true"
        axes.hlines(places + shift, frame[claimed], frame[true], color=style["color"], linewidth=0.8)
        axes.plot(
            frame[claimed], places + shift, markerfacecolor="white", label=str(_HEADERS[claimed]), **style
        )
        axes.plot(frame[true], places + shift, label=str(_HEADERS[true]), **style)
    axes.set_yticks(places, [str(label) for label in frame["trap"]])
    axes.set_ylim(len(frame) - 0.5, -0.5)
    canvas.legend()
    canvas.label(axes, x=Text("MAE (years)"))
