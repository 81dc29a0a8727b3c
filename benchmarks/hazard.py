"""The hazard network against pycox's PC-Hazard."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cohortkit as ck
from benchmarks import harness
from cohortkit.hazard import simulate

FORMULA = "Interval(left, right) ~ x1 + x2 + x3 + x4"
COVARIATES = ["x1", "x2", "x3", "x4"]
SIZES = (238, 10_000, 100_000)


def comparisons():
    held_out = simulate(20_000, seed=1)

    def our_accuracy(result):
        return f"held-out log-likelihood {result.evaluate(held_out)['per_row'].item():.4f}"

    for n in SIZES:
        data = simulate(n, seed=2)
        train, score = partial(train_pc_hazard, data), partial(peer_accuracy, held_out)
        peer = harness.peer("pycox", "pycox", train, score)
        for work, members, goals in [
            ("one network", 1, {10_000: 1, 100_000: 2}),
            ("default network", 10, {100_000: 0.5}),
        ]:
            fit = partial(ck.fit_hazard, FORMULA, data, members=members, jobs=1)
            ours = harness.ours(fit, our_accuracy)
            yield harness.Comparison(f"{work}, n = {n:,}", ours, [peer], ratio=goals.get(n))


def train_pc_hazard(data):
    """Two layers of 32 units on the intervals' midpoints, stopped early on a fifth of the rows."""
    import torch
    import torchtuples
    from pycox.models import PCHazard

    torch.set_num_threads(1)
    torch.manual_seed(0)
    event = np.isfinite(data["right"].to_numpy())
    time = np.where(event, (data["left"] + data["right"]) / 2, data["left"])
    x, split = data[COVARIATES].to_numpy(np.float32), len(data) * 4 // 5
    transform = PCHazard.label_transform(25).fit(time, event)
    training, validation = (
        transform.transform(time[part], event[part]) for part in (np.s_[:split], np.s_[split:])
    )
    network = torchtuples.practical.MLPVanilla(x.shape[1], [32, 32], transform.out_features, batch_norm=False)
    model = PCHazard(network, torch.optim.Adam(network.parameters(), 0.01), duration_index=transform.cuts)
    with TemporaryDirectory() as folder:
        stop = torchtuples.callbacks.EarlyStopping(file_path=Path(folder, "weights.pt"))
        model.fit(x[:split], training, 256, 512, [stop], verbose=False, val_data=(x[split:], validation))
    return model


def peer_accuracy(data, model):
    increments = np.logaddexp(0, model.predict(data[COVARIATES].to_numpy(np.float32)).astype(float))
    edges = model.duration_index

    def cumulative(times):
        passed = np.clip((times.to_numpy()[:, None] - edges[:-1]) / np.diff(edges), 0, 1)
        return (increments * passed).sum(axis=1)

    left, right = cumulative(data["left"]), cumulative(data["right"])
    rows = np.log(np.where(np.isfinite(data["right"]), -np.expm1(left - right), 1.0)) - left
    return f"held-out log-likelihood {rows.mean():.4f}"
