"""``cohortkit predict``."""

from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import cohortkit
from cohortkit.cli.options import Flag, Output, Several
from cohortkit.cli.reading import Reading
from cohortkit.errors import InputError


def predict(
    model: Path,
    file: Path,
    /,
    *,
    times: Annotated[list[float] | None, Several] = None,
    kind: str | None = None,
    extrapolate: Flag = False,
    scale: str | None = None,
    reading: Reading = Reading(),
    output: Output,
) -> tuple[Any, ...]:
    """Apply a saved quantile, hazard or profile model to new people.

    Example: cohortkit predict results/model.npz new.csv --times 1 2 5 --out predicted

    Parameters
    ----------
    model
        The model.npz of an earlier run.
    file
        The new people, with the columns that the model uses.
    times
        For a hazard model: the times at which to predict.
    kind
        For a hazard model: what to predict, such as survival or hazard.
    extrapolate
        For a hazard model: allow times past the end of follow-up.
    scale
        For a quantile model of log time: time, or outcome to stay on the log scale.
    """
    from cohortkit.results import beside_input
    from cohortkit.tables import reading_notes

    result = cohortkit.load(model)
    if result.analysis == "clock":
        raise InputError(f"{model} is a clock. Apply it with cohortkit clock predict.")
    options = {"times": times, "kind": kind, "extrapolate": extrapolate, "scale": scale}
    given = {name: value for name, value in options.items() if value}
    if foreign := sorted(given.keys() - signature(result.predict).parameters.keys()):
        raise InputError(f"--{foreign[0]} does not apply to a {result.analysis} model.")
    new = reading.table(file)
    predictions = result.predict(new, **given)
    subjects = beside_input(new.iloc[predictions["row"]], predictions)
    answer = predictions["estimate" if "estimate" in predictions else "profile"]
    answered = predictions["row"][answer.notna()].nunique()
    lines = [f"Rows: {len(new):,} read, {answered:,} with a prediction.", *map(str, reading_notes(new))]
    if answered < len(new):
        lines.append("The others lack a value that the model needs, and are kept with blanks.")
    return {"predictions": predictions, "subjects": subjects}, "\n".join(lines)
