"""Comparisons of real results, and the worked examples."""

import re
import runpy
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from formulaic import model_matrix

import rbridge as rb
from rbridge.validation import compare
from tests.support import ROOT, dataset


@pytest.mark.parametrize("name", ["statsmodels", "glmnet", "gbm", "spline"])
def test_example_fails_naively_and_then_passes(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"validate_{name}.py"))
    verdicts = re.findall(r"^(FAILED|PASSED)", capsys.readouterr().out, re.MULTILINE)
    assert verdicts == ["FAILED", "PASSED", "PASSED"]


def test_terms_pair_with_what_patsy_and_formulaic_really_call_them():
    cars = dataset("datasets", "mtcars").assign(manual=lambda cars: cars["am"] == 1)
    fit = rb.stats.lm("mpg ~ wt * factor(cyl) + manual + log(hp) + I(qsec^2)", cars)
    formula = "mpg ~ C(cyl) * wt + C(manual) + np.log(hp) + I(qsec ** 2)"
    assert compare(fit, smf.ols(formula, cars).fit()).n_compared == 2 * 9
    assert compare(fit, smf.ols(formula, cars).fit())
    y, x = model_matrix(formula, cars)
    assert compare(fit, pd.Series(np.linalg.lstsq(x, y, rcond=None)[0].ravel(), x.columns))


def test_result_stands_for_what_the_other_side_has():
    cars = dataset("datasets", "cars")
    fit = rb.stats.lm("dist ~ speed", cars)
    # Ezekiel's stopping distances, as summary(lm(dist ~ speed, cars)) prints them.
    assert compare({"Intercept": "-17.5791", "speed": "3.9324"}, fit, "printed")
    assert compare(fit, np.polyfit(cars["speed"], cars["dist"], 1)[::-1])
    assert compare(fit, fit.coefficients).n_compared == 12
    assert "lacks the column" in str(compare(fit, fit.coefficients[["estimate"]]))
    assert compare(fit, rb.stats.lm("dist ~ speed", cars), "exact").n_compared > 100
    other = compare(fit, rb.stats.lm("dist ~ speed", cars.assign(dist=cars["dist"] * 2)))
    assert "residuals: the candidate is 2 times the reference" in other.hints
    with pytest.raises(TypeError, match="Compare a part"):
        compare(rb.stats.anova(fit), 1.0)


def test_monte_carlo_takes_its_errors_from_the_samples():
    def sample(seed):
        model = "model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }"
        return rb.rjags.sample(model, {"y": 7}, variables="p", n_iter=4000, seed=seed, n_jobs=1)

    samples = sample(1)
    # The posterior is Beta(8, 4).
    assert compare(samples, {"p": 8 / 12}, "monte_carlo")
    assert not compare(samples, {"p": 7 / 10}, "monte_carlo")
    assert compare(samples, sample(2), "monte_carlo").n_compared == 1
    assert compare(samples, sample(2), "monte_carlo") and not compare(samples, sample(2))


def test_chains_too_short_to_tell_anything_do_not_pass():
    model = "model { a ~ dnorm(0, 1e-4); b ~ dnorm(0, 1e-4); y ~ dnorm(a + b, 100) }"
    with warnings.catch_warnings(action="ignore"):
        stuck = rb.rjags.sample(model, {"y": 1}, variables="a", n_iter=200, seed=1, n_jobs=1)
    report = compare(stuck, stuck.parameters["mean"], "monte_carlo")
    assert not report and "run the chains longer" in str(report)
