"""The two networks on the altitude-chamber data."""

import numpy as np
import pytest

import cohortkit as ck

HDSD = "Interval(left, right) ~ Age + Sex + TR360 + Noadyn"


def test_the_default_on_hdsd(shared_data):
    result = ck.fit_hazard(HDSD, shared_data / "hdsd.csv")
    risks = {"Age": {25: 0.21, 45: 0.37}, "Sex": {0: 0.15, 1: 0.31}, "Noadyn": {0: 0.10, 1: 0.32}}
    for name, expected in (risks | {"TR360": {1.3: 0.09, 1.65: 0.26, 1.8: 0.36}}).items():
        found = result.curves(3, "risk", standardise={name: list(expected)})
        assert (found["conf_low"] < list(expected.values())).all() and (
            found["conf_high"] > list(expected.values())
        ).all()
    np.testing.assert_allclose(
        result.curves([1, 2, 3, 4])["estimate"], [0.880, 0.782, 0.731, 0.689], atol=0.025
    )
    assert result.peaks()["time"].item() == pytest.approx(0.8, abs=0.25)
    tests = result.tests().query("test == 'likelihood-ratio'").set_index("term")["p_value"]
    assert (round(tests["Age"], 2), round(tests["Sex"], 3)) == (0.03, 0.012)
    assert list(result.curves(5, by={"TR360": [1.7]})["extrapolated"]) == [False, True]


def test_the_published_pipeline_makes_its_source_s_choice_on_hdsd(shared_data):
    result = ck.fit_hazard(HDSD, shared_data / "hdsd.csv", model="imputed-network", members=2)
    chosen = result.model.candidates.query("chosen")
    assert chosen[["hidden_units", "learning_rate", "weights"]].to_numpy().tolist() == [[6, 0.1, 114]]
