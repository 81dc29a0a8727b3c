"""What a user should be told about a finished fit or prediction."""

import numpy as np
from scipy.special import bdtr

from cohortkit.clock._clocks.age import NO_REFERENCE, TOO_FEW_PROBES
from cohortkit.clock._clocks.familiarity import OUT_OF_RANGE, REASONS
from cohortkit.clock._engine.members import Tuning
from cohortkit.clock._model import ClockModel, Subjects
from cohortkit.clock._reporting.labels import stage
from cohortkit.errors import ConvergenceWarning
from cohortkit.results import Notes
from cohortkit.text import Text


def review_fit(model: ClockModel, subjects: Subjects, notes: Notes) -> None:
    overall, members = model.evaluation.overall, model.evaluation.members
    if dropped := int(overall["probes_read"] - overall["probes_usable"]):
        notes.add(
            Text("Probes not used because they are constant or too often missing: {count:,}.", count=dropped)
        )
    if not members["difference_low"].iloc[-1] > 0:
        notes.warn(Text("The clock is not clearly better than giving everyone the median age."))
    if subjects.replicates is not None and len(subjects.replicates):
        notes.warn(
            Text(
                "Pairs of samples that look like replicates of one person: {count:,}. Unless they share a "
                "donor, the stated error is too low. The table of replicates lists them.",
                count=len(subjects.replicates),
            )
        )
    weights = dict(zip(members["model"], members["weight"], strict=True))
    for name, tuning in model.tunings.items():
        if tuning.out_of_memory:
            notes.warn(
                Text(
                    "The search for the penalty of the {name} was cut short by the memory budget.",
                    name=stage(name),
                )
            )
        elif _still_falling(tuning) and weights.get(name) != 0:
            notes.warn(Text("The best penalty of the {name} was the smallest tried.", name=stage(name)))
    unsettled = [stage(name) for name, tuning in model.tunings.items() if not tuning.converged]
    if unsettled := unsettled + [risk.disease for risk in model.risks if not risk.converged]:
        notes.warn(Text("These fits did not converge: {names}.", names=unsettled), ConvergenceWarning)
    review_coverage(subjects, notes)


def _still_falling(tuning: Tuning) -> bool:
    """Whether the grid ended at its best point without having levelled off."""
    errors = tuning.errors
    return bool(tuning.best == len(errors) - 1 > 3 and errors[-1] < 0.999 * errors[-4])


def review_coverage(subjects: Subjects, notes: Notes) -> None:
    """Say how many samples lack probes."""
    reason, withheld = subjects.ages.reason, np.isnan(subjects.predicted).any()
    if (count := int((reason == TOO_FEW_PROBES).sum())) and withheld:
        notes.warn(
            Text(
                "Samples with no age because under 80% of the clock's probes or weight was observed: "
                "{count:,}. Retrain on the shared probes, or use the option force.",
                count=count,
            )
        )
    elif count:
        notes.warn(
            Text("Ages forced from under 80% of the clock's probes or weight: {count:,}.", count=count)
        )
    if count := int((reason == NO_REFERENCE).sum()):
        notes.warn(
            Text(
                "Samples that lack a probe for which the table has no reference_beta: {count:,}. They get no "
                "age unless it is forced, which takes the probe as half methylated.",
                count=count,
            )
        )


def review_transfer(subjects: Subjects, confidence: float, notes: Notes) -> None:
    """Warn when new samples, taken together, are flagged or miss their intervals too often."""
    errors = np.abs(subjects.predicted - subjects.people.ages)
    given = subjects.scored & np.isfinite(errors + subjects.half_width)
    covered, total = int((errors <= subjects.half_width)[given].sum()), int(given.sum())
    # The intervals' own coverage is uncertain by a few points, which many samples would show.
    if total and bdtr(covered, total, 0.95 * confidence) < 0.01:
        notes.warn(
            Text(
                "Only {count:,} of {total:,} known ages lie within their {level:g}% intervals, which "
                "therefore do not hold for this study. Recalibrate on these samples.",
                count=covered,
                total=total,
                level=100 * confidence,
            )
        )
    flagged = np.isin(subjects.ages.reason, [*REASONS, OUT_OF_RANGE])
    if flagged.mean() > 0.1:
        notes.warn(
            Text(
                "{count:,} of {total:,} samples are unlike the training data, so their ages may be far off "
                "and have no interval. Others from the same study may be as far off, whatever their "
                "intervals say. Recalibrate on 20 or more of its samples of known age.",
                count=int(flagged.sum()),
                total=len(flagged),
            )
        )
