"""The ten models by name, on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import pandas as pd

from cohortkit.choices import HazardModelName
from cohortkit.compute import Floats, Ints
from cohortkit.errors import InputError
from cohortkit.hazard._classic import STEP_MODELS, fit_classic
from cohortkit.hazard._curves import Fit
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._network import HIDDEN_UNITS, fit_imputed_network, fit_network
from cohortkit.hazard._strata import fit_strata

MODELS: tuple[str, ...] = get_args(HazardModelName)
SMOOTH_MODELS = ("network", "spline")
NETWORK_MODELS = (*SMOOTH_MODELS, "imputed-network")
MAX_NETWORK_COLUMNS = 100


@dataclass(frozen=True)
class Options:
    members: int = 10
    bootstrap: int = 0
    start: float = 0.0
    seed: int = 0


def estimate(
    model: str, rows: Intervals, x: Floats, names: Sequence[str], clusters: Ints | None, options: Options
) -> tuple[Fit, pd.DataFrame | None]:
    """The fit and, for the imputed network, the candidates that it was chosen from."""
    if options.start and model not in STEP_MODELS:
        raise InputError(f"start applies to the {', '.join(STEP_MODELS)} models, not to {model}.")
    if options.bootstrap and model in ("imputed-network", "turnbull"):
        raise InputError(f"The {model} model has no bootstrap. Leave it at 0.")
    if model in NETWORK_MODELS and x.shape[1] > MAX_NETWORK_COLUMNS:
        raise InputError(
            f"The formula gives {x.shape[1]:,} columns, and the limit for the {model} model is "
            f"{MAX_NETWORK_COLUMNS}. Use fewer terms or levels, or the cox model."
        )
    if model == "imputed-network":
        return fit_imputed_network(rows, x, names, options.members, clusters, options.seed)
    if model in SMOOTH_MODELS:
        fit = fit_network(
            rows,
            x,
            units=HIDDEN_UNITS if model == "network" else 0,
            members=options.members,
            clusters=clusters,
            bootstrap=options.bootstrap,
            seed=options.seed,
        )
        return fit, None
    if model == "turnbull" and x.shape[1]:
        return fit_strata(rows, x, clusters, options.start), None
    return fit_classic(model, rows, x, names, clusters, options.bootstrap, options.seed, options.start), None
