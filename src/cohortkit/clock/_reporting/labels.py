"""The words that reports and figures use for the names in our tables."""

from cohortkit.text import Text

_STAGES = {
    "median age": Text("median age, for everyone"),
    "stack": Text("stack"),
    "average": Text("plain average"),
    "elastic-net": Text("elastic net"),
    "ridge": Text("ridge"),
    "catboost": Text("CatBoost"),
    "mlp": Text("neural network"),
    "mlp-ridge": Text("ridge on a network's last layer"),
    "autoencoder": Text("ridge on an autoencoder"),
    "variance": Text("variance"),
    "pearson": Text("absolute correlation"),
    "f-test": Text("F statistic"),
    "mutual-information": Text("mutual information"),
    "neighbour-information": Text("nearest-neighbour mutual information"),
    "mean": Text("training mean"),
    "median": Text("training median"),
    "zero": Text("zero"),
    "interpolate": Text("interpolation in file order"),
    "polynomial": Text("polynomial kernel PCA"),
    "rbf": Text("RBF kernel PCA"),
}
_LABELS = {
    "probes": Text("probes"),
    "age + sex": Text("age and sex"),
    "age + sex + acceleration": Text("age, sex and acceleration"),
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


def stage(name: str) -> Text | str:
    """A fill, screen, learner or member of a stack."""
    if name in _STAGES:
        return _STAGES[name]
    if (learner := name.removesuffix("-log")) != name:
        return Text("{learner} of log-linear age", learner=stage(learner))
    if (learner := name.removeprefix("pca-")) != name:
        return Text("principal-component {learner}", learner=stage(learner))
    return name


def label(name: str) -> Text | str:
    """Our own names are translated; anything else is the user's and stays as typed."""
    return _LABELS.get(name, name)
