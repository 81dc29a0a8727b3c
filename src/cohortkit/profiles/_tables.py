"""A fitted model as data frames, in the indicators' own units."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.errors import InputError
from cohortkit.profiles._cautions import flags
from cohortkit.profiles._inference import Uncertainty, equality_test
from cohortkit.profiles._model import CovariateFit, Fit, OutcomeFit, ProfilesModel, criteria
from cohortkit.profiles._structure import Mixture
from cohortkit.results import normal_multiplier, ratios, wald_table
from cohortkit.tables import listed, quoted


def comparison_table(model: ProfilesModel) -> pd.DataFrame:
    return pd.DataFrame([_comparison_row(model, fit, fit is model.fit) for fit in model.fits])


def _comparison_row(model: ProfilesModel, fit: Fit, selected: bool) -> dict[str, Any]:
    estimate, inference = fit.estimate, fit.inference
    uncertainty, vlmr = (inference.uncertainty, inference.vlmr) if inference else (None, None)
    return {
        "model": fit.structure.number,
        "variances": fit.structure.variances,
        "covariances": fit.structure.covariances,
        "classes": fit.classes,
        "selected": selected,
        "n": round(model.n),
        "converged": estimate is not None,
        "parameters": fit.parameters,
        "log_likelihood": estimate.log_likelihood if estimate else np.nan,
        **criteria(fit, model.n),
        "entropy": estimate.entropy if estimate else np.nan,
        "smallest_class": estimate.mixture.proportions.min() if estimate else np.nan,
        "scaling_factor": uncertainty.scaling_factor if uncertainty else np.nan,
        "lr_statistic": vlmr.statistic if vlmr else np.nan,
        "vlmr_mean": vlmr.mean if vlmr else np.nan,
        "vlmr_sd": vlmr.sd if vlmr else np.nan,
        "vlmr_p": vlmr.p_value if vlmr else np.nan,
        "lmr_statistic": vlmr.adjusted_statistic if vlmr else np.nan,
        "lmr_p": vlmr.adjusted_p_value if vlmr else np.nan,
        "bootstrap_statistic": fit.bootstrap.statistic if fit.bootstrap else np.nan,
        "bootstrap_p": fit.bootstrap.p_value if fit.bootstrap else np.nan,
        "bootstrap_draws": fit.bootstrap.draws if fit.bootstrap else 0,
        "bootstrap_failed": fit.bootstrap.failed if fit.bootstrap else 0,
        "replications": fit.tally.replications,
        "collapsed": fit.tally.collapsed,
        "too_small": fit.tally.too_small,
        "warnings": "; ".join(map(str, flags(model, fit))),
    }


def parameter_table(
    model: ProfilesModel, mixture: Mixture, errors: Mixture | None, confidence: float
) -> pd.DataFrame:
    """Shares get intervals on the logit scale and variances on the log scale, so that they stay in range."""
    measurement, blocks = model.measurement, []
    names, scales, side = measurement.continuous, measurement.scales, len(measurement.continuous)
    errors = errors or Mixture(*(np.full_like(part, np.nan) for part in vars(mixture).values()))

    def add(parameter: str, terms: list[str], estimate: Floats, error: Floats, link: str = "") -> None:
        table = wald_table(terms * mixture.classes, estimate.ravel(), error.ravel(), confidence)
        if link:
            table[["conf_low", "conf_high"]] = _limits(estimate.ravel(), error.ravel(), confidence, link)
            table["p_value"] = np.nan
        table.insert(1, "profile", np.repeat(model.labels, len(terms)))
        table.insert(2, "parameter", parameter)
        blocks.extend([table] if terms else [])

    first, second = model.fit.structure.entries(side).T
    spreads, spread_errors = (
        part * scales[first] * scales[second] for part in (mixture.spreads, errors.spreads)
    )
    pairs = [f"cov({names[a]}, {names[b]})" for a, b in zip(first[side:], second[side:], strict=True)]
    add("proportion", ["proportion"], mixture.proportions, errors.proportions, "logit")
    add("mean", list(names), measurement.centres + scales * mixture.means, scales * errors.means)
    add("variance", [f"var({name})" for name in names], spreads[:, :side], spread_errors[:, :side], "log")
    add("covariance", pairs, spreads[:, side:], spread_errors[:, side:])
    categories = [f"{name}[{level}]" for name, level in measurement.categories]
    add("probability", categories, mixture.probabilities, errors.probabilities, "logit")
    table = pd.concat(blocks, ignore_index=True)
    table["at_bound"] = (table["parameter"] == "probability") & ((table["estimate"] - 0.5).abs() > 0.5 - 1e-5)
    if measurement.bounds is not None:
        table.loc[table["parameter"] == "variance", "at_bound"] = (
            mixture.variances <= measurement.bounds
        ).ravel()
    return table


def _limits(estimate: Floats, error: Floats, confidence: float, link: str) -> Floats:
    reach = normal_multiplier(confidence) * error[:, None] * np.array([-1, 1])
    value = estimate[:, None]
    with np.errstate(all="ignore"):
        if link == "log":
            return np.asarray(value * np.exp(reach / value))
        return np.asarray(1 / (1 + (1 - value) / value * np.exp(-reach / (value * (1 - value)))))


def reference_position(model: ProfilesModel, reference: int | str) -> int:
    """A profile, given by its name or else by its number."""
    names = model.classification.names
    for known in (names, tuple(str(number) for number in range(1, len(names) + 1))):
        if str(reference) in known:
            return known.index(str(reference))
    raise InputError(
        f"There is no profile {quoted(reference)} to take as the reference. There are {listed(names)}."
    )


def logit_table(
    model: ProfilesModel, uncertainty: Uncertainty | None, reference: int, confidence: float
) -> pd.DataFrame:
    """Class logits and cumulative item thresholds, as Mplus prints them."""
    mixture, labels = model.estimate.mixture, model.labels
    rows: list[tuple[object, str, float, float]] = []
    for k, label in enumerate(labels):
        gradient = (np.eye(len(labels))[k] - np.eye(len(labels))[reference]) / mixture.proportions
        error = np.sqrt(gradient @ uncertainty.proportion_covariance @ gradient) if uncertainty else np.nan
        if k != reference:
            rows.append(
                (label, "class logit", np.log(mixture.proportions[k] / mixture.proportions[reference]), error)
            )
    for k, label in enumerate(labels):
        start = 0
        for name, count in zip(model.measurement.categorical, model.measurement.level_counts, strict=True):
            for step, below in enumerate(np.cumsum(mixture.probabilities[k, start : start + count - 1])):
                error = uncertainty.cumulative_errors[k, start + step] if uncertainty else np.nan
                rows.append(
                    (label, f"{name}${step + 1}", np.log(below / (1 - below)), error / (below * (1 - below)))
                )
            start += count
    frame = pd.DataFrame(rows, columns=["profile", "term", "estimate", "error"])
    table = wald_table(
        frame["term"], frame["estimate"].to_numpy(float), frame["error"].to_numpy(float), confidence
    )
    table.insert(0, "profile", frame["profile"])
    return table


def covariate_table(
    model: ProfilesModel, fit: CovariateFit, reference: int, confidence: float
) -> pd.DataFrame:
    labels, terms = model.labels, ["(Intercept)", *fit.terms]
    others = [k for k in range(len(labels)) if k != reference]
    identity = np.eye(len(labels))
    contrasts = np.kron(identity[others] - identity[reference], np.eye(len(terms)))
    errors = np.sqrt(np.abs(np.diag(contrasts @ fit.logit.covariance @ contrasts.T)))
    table = wald_table(terms * len(others), contrasts @ fit.logit.coefficients.ravel(), errors, confidence)
    table.insert(1, "profile", np.repeat([labels[k] for k in others], len(terms)))
    table.insert(2, "reference", labels[reference])
    odds = ratios(table[["estimate", "conf_low", "conf_high"]].to_numpy())
    table[["odds_ratio", "odds_ratio_low", "odds_ratio_high"]] = odds
    return table.assign(method=fit.method, n=round(fit.logit.n), log_likelihood=fit.logit.log_likelihood)


def covariate_test_table(fit: CovariateFit) -> pd.DataFrame:
    from scipy.special import chdtrc

    logit, rows = fit.logit, []
    for name in dict.fromkeys(fit.sources):
        columns = [j for j, source in enumerate(fit.sources, start=1) if source == name]
        statistic, df = equality_test(
            logit.coefficients, logit.covariance, list(range(len(logit.coefficients))), columns
        )
        rows.append((name, statistic, df, chdtrc(df, statistic)))
    return pd.DataFrame(rows, columns=["covariate", "statistic", "df", "p_value"])


def outcome_table(model: ProfilesModel, fit: OutcomeFit, confidence: float) -> pd.DataFrame:
    terms = [f"{fit.name}[{level}]" for level in fit.levels] or [fit.name]
    errors = np.sqrt(np.abs(np.diag(fit.means.covariance)))
    table = wald_table(terms * model.fit.classes, fit.means.means.ravel(), errors, confidence)
    table.insert(1, "profile", np.repeat(model.labels, len(terms)))
    if fit.levels:  # a share lies in 0 to 1, though its corrected estimate need not
        table["conf_low"] = table["conf_low"].clip(lower=table["estimate"].clip(upper=0))
        table["conf_high"] = table["conf_high"].clip(upper=table["estimate"].clip(lower=1))
    return table.drop(columns="p_value").assign(method=fit.method, n=round(fit.means.n))


def outcome_test_table(model: ProfilesModel, fit: OutcomeFit) -> pd.DataFrame:
    """The test of all profiles, in which `first` and `second` are blank, and then of each pair."""
    from scipy.special import chdtrc

    classes, labels, rows = model.fit.classes, model.labels, []
    for members in [tuple(range(classes)), *combinations(range(classes if classes > 2 else 0), 2)]:
        statistic, df = fit.means.wald(list(members))
        pair = (None, None) if len(members) == classes else (labels[members[0]], labels[members[1]])
        rows.append((fit.name, *pair, statistic, df, chdtrc(df, statistic)))
    table = pd.DataFrame(rows, columns=["outcome", "first", "second", "statistic", "df", "p_value"])
    return table.astype(dict.fromkeys(["first", "second"], "Int64" if isinstance(labels[0], int) else object))


def posterior_columns(model: ProfilesModel, posterior: Floats) -> dict[str, Any]:
    columns = {
        "profile": np.array(model.labels)[posterior.argmax(axis=1)],
        "probability": posterior.max(axis=1),
    }
    return columns | {f"probability_{label}": posterior[:, k] for k, label in enumerate(model.labels)}
