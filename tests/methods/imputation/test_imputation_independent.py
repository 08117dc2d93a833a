"""Rows that belong to no person or cluster, against the truth that was simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rbridge as rb
from rbridge.methods import imputation


def completed(y, lost, predictors, **options):
    """The target in each imputation, as the columns of a frame."""
    rows = pd.DataFrame({"y": pd.Series(y).mask(lost), **predictors})
    made = imputation.impute(rows, target="y", predictors=list(predictors), seed=1, **options)
    return pd.concat([one["y"] for one in made], axis=1)


def slope(x, targets):
    return np.polyfit(x, targets, 1)[0].mean()


def test_a_predictor_of_the_spread_does_not_flatten_a_slope():
    random = np.random.default_rng(1)
    x, z, noise = random.normal(size=(3, 6000))
    given = 0.3 * x + np.exp(0.6 * z) * noise, random.random(6000) < 0.5, {"x": x, "z": z}
    assert slope(x, completed(*given)) == pytest.approx(0.3, abs=0.05)
    assert slope(x, completed(*given, tlinear=False)) < 0.22


def test_predictors_that_multiply_the_target_keep_their_slopes():
    random = np.random.default_rng(1)
    x, z, noise = random.normal(size=(3, 6000))
    y = np.exp(0.4 * x + 0.4 * z + 0.2 * noise)
    given = y, random.random(6000) < expit(z - 0.5), {"x": x, "z": z}
    assert slope(x, completed(*given)) == pytest.approx(slope(x, y), rel=0.03)
    assert slope(x, completed(*given, tlinear=True)) < 0.95 * slope(x, y)


@pytest.mark.filterwarnings("ignore:Some recipients lie far")
def test_recipients_beyond_the_donors_get_higher_observed_values():
    x, noise = np.random.default_rng(1).normal(size=(2, 4000))
    y, lost = 0.5 * x + noise, x > 1
    targets = completed(y, lost, {"x": x}, linear="x", n_impute=40)
    # The nearest donors' mean is 0.5, and the recipients' is 0.76.
    assert targets[lost].mean(axis=None) > 0.65 and targets.isin(y[~lost]).all(axis=None)


def test_imputations_vary_as_much_as_the_donors_leave_open():
    x, noise = np.random.default_rng(1).uniform(-1, 1, (2, 1000))
    lost, one_line = np.arange(1000) >= 100, {"pmmtype": 2, "linear": "x"}

    def spread(**options):
        """Of the noise's variance, which no draw of the coefficients changes."""
        targets = completed(0.5 * x + noise, lost, {"x": x}, n_impute=40, **one_line, **options)
        return targets.sub(0.5 * x, axis=0).pow(2).mean().std()

    assert spread() > np.std(noise[~lost] ** 2) / 10 > spread(tlinear=True)


def test_zeros_keep_their_share():
    random = np.random.default_rng(1)
    x = np.arange(4000) % 2
    y = (random.random(4000) < 0.5) * random.exponential(1 + x)
    lost = random.random(4000) < 0.5
    targets = completed(y, lost, {"x": x}, linear="y", n_impute=10)[lost]
    assert (targets == 0).mean().to_numpy() == pytest.approx(0.5, abs=0.08)


def test_a_category_is_imputed_from_a_rare_level_and_a_predictor_with_gaps():
    random = np.random.default_rng(1)
    x = random.normal(size=300)
    y, lost = pd.cut(x, [-9, -0.5, 0.5, 9], labels=list("bca")), np.arange(300) >= 200
    rare = np.where(np.arange(300) % 100 == 0, "rare", "usual")
    gappy = np.where(np.arange(300) % 9 == 0, np.nan, random.normal(size=300))
    for other in (rare, gappy):
        targets = completed(y, lost, {"x": x, "other": other})[lost]
        assert (targets.to_numpy() == np.asarray(y)[lost, None]).mean() > 0.8


def test_three_categories_are_kept_apart():
    random = np.random.default_rng(1)
    y, lost = np.arange(900) % 3, random.random(900) < 0.4
    # The first predictor sets one category apart, and the second tells the other two apart.
    x, z = 8 * (y == 0) + random.normal(size=900), 5 * (y == 1) + random.normal(size=900)
    names = np.array(list("abc"))[y]
    targets = completed(names, lost, {"x": x, "z": z})[lost]
    assert (targets.to_numpy() == names[lost, None]).mean() > 0.95


def test_predictors_with_gaps_and_ties_are_filled_in():
    biopsy = rb.datasets.load("MASS", "biopsy")
    lost = np.random.default_rng(0).random(len(biopsy)) < 0.3
    targets = completed(biopsy["class"], lost, dict(biopsy[["V1", "V2", "V6"]]))
    assert targets[lost].eq(biopsy["class"][lost], axis=0).mean(axis=None) > 0.85


def test_ties_that_stop_areg_impute_are_named_with_the_way_through():
    biopsy = rb.datasets.load("MASS", "biopsy")
    model = {"target": "V6", "predictors": ["V1", "V2", "V4", "V8"], "tlinear": True, "seed": 1}
    with pytest.raises(ValueError, match=r"the most tied is 'V\d'.*nk=0"):
        imputation.impute(biopsy, **model)
    assert imputation.impute(biopsy, **model, nk=0).completed(0)["V6"].notna().all()


@pytest.mark.parametrize("options", [{"tlinear": True}, {"r_args": {"boot.method": "simple"}}])
def test_settings_of_areg_impute_alone_run_it(options):
    air = rb.datasets.load("datasets", "airquality")
    made = imputation.impute(air, target="Ozone", predictors=["Wind", "Temp"], seed=1, **options)
    again = rb.hmisc.areg_impute("~ Ozone + Wind + Temp", air, match="closest", seed=1)
    pd.testing.assert_frame_equal(made.imputed, again.imputed["Ozone"])
    assert ("target is not transformed" in made.provenance.departures) == ("r_args" in options)
