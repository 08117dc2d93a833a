import pytest
from poisson_port import fit_poisson

import rbridge as rb
from rbridge.validation import assert_matches

# Every call to R in these tests and their fixtures is answered from recordings/.
pytestmark = pytest.mark.rbridge


@pytest.fixture(scope="module")
def data():
    return rb.datasets.load("MASS", "quine")


@pytest.fixture(scope="module")
def reference(data):
    return rb.stats.glm("Days ~ Eth + Sex + Age + Lrn", data, family="poisson")


@pytest.fixture(scope="module")
def port(data):
    return fit_poisson(data, "Days", ["Eth", "Sex", "Age", "Lrn"])


def test_estimates(reference, port):
    assert_matches(reference, port.estimates)


def test_standard_errors(reference, port):
    assert_matches(reference.coefficients["std_error"], port.std_errors)


def test_deviance(reference, port):
    assert_matches(reference.stats.deviance, port.deviance)


def test_predictions(reference, port, data):
    assert_matches(reference.predict(data, type="response"), port.predict(data))
