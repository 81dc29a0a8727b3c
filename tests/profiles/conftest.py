import pandas as pd
import pytest

import cohortkit as ck


@pytest.fixture(scope="session")
def answers(reference):
    return reference("profiles")


@pytest.fixture(scope="session")
def public(shared_data):
    return lambda name: pd.read_csv(shared_data / f"profiles_{name}.csv")


@pytest.fixture(scope="session")
def scales():
    return ["interest", "enjoyment", "efficacy", "anxiety"]


@pytest.fixture(scope="session")
def people():
    return ck.profiles.simulate(400, seed=1)


@pytest.fixture(scope="session")
def fitted(people, scales):
    return ck.fit_profiles(
        people,
        scales,
        classes=range(1, 5),
        covariates=["age", "sex"],
        outcomes=["score", "sex"],
        truth="true_profile",
    )
