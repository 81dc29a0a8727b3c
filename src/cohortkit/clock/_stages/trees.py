"""CatBoost's symmetric trees: fitted by CatBoost, then kept and applied as plain arrays."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from cohortkit.clock._data import Block
from cohortkit.compute import Floats, worker_count
from cohortkit.errors import require_extra

Arrays = dict[str, np.ndarray]

_DEPTH = 5
# Probes repeat one another, so little is lost by choosing each split among a random few.
_FEATURES_PER_SPLIT = 250
_SAMPLES_AT_ONCE = 2048


def fit_trees(x: Block, outcome: Floats, count: int, seed: int, classify: bool) -> tuple[Arrays, Floats]:
    """Trees for samples in rows, and each feature's share of their importance."""
    catboost = require_extra("catboost", "boost")
    if np.ptp(outcome) == 0 or not np.ptp(x, axis=0).any():
        share = np.clip(outcome.mean(), 1e-6, 1 - 1e-6)
        return _arrays([], np.log(share / (1 - share)) if classify else outcome.mean()), np.zeros(x.shape[1])
    model = catboost.CatBoost(
        {
            "loss_function": "Logloss" if classify else "RMSE",
            "iterations": count,
            "depth": _DEPTH,
            "learning_rate": min(0.5, 30 / count),
            "border_count": 32,
            "rsm": min(1.0, max(_FEATURES_PER_SPLIT / x.shape[1], 0.1)),
            "random_seed": seed,
            "thread_count": worker_count(),
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
    )
    model.fit(x, outcome)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "trees.json")), format="json")
        saved = json.loads(path.read_text(encoding="utf-8"))
    scale, (bias,) = saved["scale_and_bias"]
    arrays = _arrays(saved["oblivious_trees"], bias)
    arrays["leaves"] *= scale
    return arrays, np.nan_to_num(model.get_feature_importance(thread_count=worker_count())) / 100


def apply_trees(arrays: Arrays, x: Block) -> Floats:
    """Split d of a tree gives bit d of the leaf's number."""
    leaves, totals = arrays["leaves"], np.empty(len(x))
    for start in range(0, len(x), _SAMPLES_AT_ONCE):
        part = slice(start, start + _SAMPLES_AT_ONCE)
        numbers = (x[part][:, arrays["features"]] > arrays["borders"]) @ (
            1 << np.arange(arrays["borders"].shape[1])
        )
        totals[part] = leaves[np.arange(len(leaves)), numbers].sum(axis=1)
    return np.asarray(totals + arrays["bias"])


def _arrays(trees: list[dict[str, Any]], bias: float) -> Arrays:
    """A shallower tree is padded with splits that no value passes."""
    features, borders = (
        np.zeros((len(trees), _DEPTH), np.int64),
        np.full((len(trees), _DEPTH), np.inf, np.float32),
    )
    leaves = np.zeros((len(trees), 2**_DEPTH))
    for at, tree in enumerate(trees):
        for depth, split in enumerate(tree["splits"] or ()):
            features[at, depth], borders[at, depth] = split["float_feature_index"], split["border"]
        leaves[at, : len(tree["leaf_values"])] = tree["leaf_values"]
    return {"features": features, "borders": borders, "leaves": leaves, "bias": np.array(bias, float)}
