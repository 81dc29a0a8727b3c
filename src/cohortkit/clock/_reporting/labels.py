"""The words that reports and figures use for the names in our tables."""

from cohortkit.text import Text

_LABELS = {
    "stack": Text("Stack"),
    "elastic-net": Text("Elastic net"),
    "elastic-net-log": Text("Elastic net, log-linear age"),
    "ridge": Text("Ridge"),
    "ridge-log": Text("Ridge, log-linear age"),
    "median age": Text("Median age for everyone"),
    "probes": Text("Probes"),
    "age + sex": Text("Age and sex"),
    "age + sex + acceleration": Text("Age, sex and acceleration"),
    "any disease": Text("any disease"),
    "control": Text("control"),
    "age": Text("Age (years)"),
    "sex": Text("Sex"),
    "study": Text("Study"),
    "all": Text("All"),
    "pattern": Text("Unusual pattern across probes"),
    "influential probes": Text("Influential probes out of line"),
    "compressed": Text("Betas compressed or stretched"),
    "offset": Text("Betas offset"),
    "age outside range": Text("Predicted age outside the training range"),
    "too few probes": Text("Too few probes observed"),
    "gap without a reference value": Text("A gap with no reference value"),
}


def label(name: str) -> Text | str:
    """Our own names are translated; anything else is the user's and stays as typed."""
    return _LABELS.get(name, name)
