"""The subjects behind a result, and what is computed from them on first use."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cohortkit import tables
from cohortkit.errors import InputError
from cohortkit.profiles._auxiliary import Assignment
from cohortkit.profiles._derivatives import Point
from cohortkit.profiles._estimate import evaluate
from cohortkit.profiles._inference import accumulate, uncertainty
from cohortkit.profiles._input import Cohort, log_jacobian, read_cohort
from cohortkit.profiles._layout import arrange
from cohortkit.profiles._model import Fit, Inference, ProfilesModel
from cohortkit.profiles._structure import Mixture, Structure
from cohortkit.profiles._vlmr import vlmr_test

Key = tuple[Structure, int]


@dataclass(frozen=True)
class Subjects:
    """Shared by every selection from one search. `optima` has the best mixture first."""

    cohort: Cohort
    optima: Mapping[Key, tuple[Mixture, ...]] = field(default_factory=dict)
    inferences: dict[Key, Inference] = field(default_factory=dict)

    def assignment(self, model: ProfilesModel) -> Assignment:
        rivals = self.optima.get((model.fit.structure, model.fit.classes), ())[1:]
        return Assignment(model, self.cohort, rivals)

    def infer(self, model: ProfilesModel, fit: Fit, settings: Mapping[str, Any]) -> Fit:
        key = (fit.structure, fit.classes)
        if fit.inference is not None or fit.estimate is None:
            return fit
        if not model.measurement.can_identify(fit.parameters):
            return replace(fit, inference=Inference())
        if key not in self.inferences:
            data, measurement = self.cohort.data, model.measurement
            mixtures = [fit.estimate.mixture, *self.optima.get((fit.structure, fit.classes - 1), ())[:1]]
            points = [
                Point.of(each, fit.structure, data.item_starts, bounds=measurement.bounds)
                for each in mixtures
            ]
            sums, free = accumulate(points, data, self.cohort.sampling), points[0].free
            extra = fit.parameters - fit.structure.count_parameters(
                fit.classes - 1, data.continuous, data.levels
            )
            self.inferences[key] = Inference(
                uncertainty(
                    points[0], sums.information[0], sums.outer[:free, :free], settings["errors"] == "robust"
                ),
                vlmr_test(sums, extra, model.n, settings["vlmr"] == "mplus") if len(points) > 1 else None,
            )
        return replace(fit, inference=self.inferences[key])


def reattach(model: ProfilesModel, settings: Mapping[str, Any], data: tables.Data) -> Subjects:
    """The subjects of a loaded model, from the table that it was fitted to."""
    cohort, _ = read_cohort(tables.as_frame(data), settings, model.measurement)
    found = evaluate(arrange(cohort.data, model.fit.structure)[0], model.estimate.mixture)
    reached = found.log_likelihood + log_jacobian(model.measurement, cohort.data)
    if not np.isclose(reached, model.estimate.log_likelihood, rtol=1e-9, atol=1e-6):
        raise InputError("These are not the rows that the model was fitted to. For new people, use predict.")
    return Subjects(cohort)
