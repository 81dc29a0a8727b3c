"""The findings that open a report, in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortkit.hazard._wording import effects_of, moment
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.hazard._result import HazardResult

MOST_EFFECTS_NAMED = 8


def survival(result: HazardResult) -> Iterator[Text]:
    risk = result.curves(result.digest.at, "risk").iloc[0]
    yield Text(
        "By {moment}, an estimated {risk:.1%} had had the event ({level:g}% CI {low:.1%} to {high:.1%}).",
        moment=moment(result.model, risk["time"]),
        risk=risk["estimate"],
        level=100 * result.settings["confidence"],
        low=np.nan_to_num(risk["conf_low"]),
        high=np.nan_to_num(risk["conf_high"], nan=1.0),
    )
    median = result.quantiles(levels=0.5).iloc[0]
    if np.isinf(median["estimate"]):
        yield Text("Fewer than half had had the event by the end of follow-up, so there is no median time.")
    else:
        later = (
            Text("beyond follow-up")
            if np.isinf(median["conf_high"])
            else Text("{time:.4g}", time=median["conf_high"])
        )
        yield Text(
            "Half had had the event by {moment} ({level:g}% CI {low:.4g} to {high}).",
            level=100 * result.settings["confidence"],
            moment=moment(result.model, median["estimate"]),
            low=median["conf_low"],
            high=later,
        )


def effects(result: HazardResult) -> Iterator[Text]:
    if (found := effects_of(result.tidy())) is None:
        return
    (name, table), level = found, 100 * result.settings["confidence"]
    table = table[table["conf_low"].notna()]
    clear = (table["conf_low"] > 1) | (table["conf_high"] < 1)
    for _, row in table[clear].nsmallest(MOST_EFFECTS_NAMED, "p_value").iterrows():
        values = {"ratio": row["estimate"], "low": row["conf_low"], "high": row["conf_high"], "level": level}
        if "risk_difference" in table:
            yield Text(
                "The standardised risk by {moment} was {after:.1%} with {compared} and {before:.1%} with "
                "{reference}: a ratio of {ratio:.2f} ({level:g}% CI {low:.2f} to {high:.2f}).",
                moment=moment(result.model, row["time"]),
                compared=row["compared"],
                reference=row["reference"],
                after=row["compared_risk"],
                before=row["reference_risk"],
                **values,
            )
        else:
            yield Text(
                "{name} for {term}: {ratio:#.3g} ({level:g}% CI {low:#.3g} to {high:#.3g}).",
                name=name,
                term=row["term"],
                **values,
            )
    if (more := int(clear.sum()) - MOST_EFFECTS_NAMED) > 0:
        yield Text("The table gives further clear effects: {count}.", count=more)
    if not clear.all():
        yield Text(
            "The data neither show nor rule out an effect of {terms}.", terms=list(table["term"][~clear])
        )


def peaks(result: HazardResult, found: pd.DataFrame) -> Iterator[Text]:
    for peak in found.itertuples():
        if peak.claimed:
            yield Text(
                "The hazard peaks near {moment} ({level:g}% CI {low:.3g} to {high:.3g}); {share:.0%} of "
                "draws from the fit's uncertainty show this peak.",
                level=100 * result.settings["confidence"],
                moment=moment(result.model, float(f"{peak.time:.3g}")),
                low=peak.time_low,
                high=peak.time_high,
                share=peak.share,
            )
        else:
            yield Text(
                "The estimated hazard has a maximum near {moment}, but only {share:.0%} of draws "
                "show it, so no peak is claimed there.",
                moment=moment(result.model, float(f"{peak.time:.3g}")),
                share=np.floor(100 * peak.share) / 100,
            )
    if found.empty:
        yield Text("The estimated hazard has no peak within follow-up.")
    types = result.digest.row_types
    if not types.exact and not types.interval:
        yield Text(
            "Each event is known only to precede one visit. That says much more about survival than about "
            "the hazard's shape."
        )
