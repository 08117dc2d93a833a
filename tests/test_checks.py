"""Arguments are checked against their annotations, alike in every function."""

import numpy as np
import pytest

import rbridge as rb
from tests.support import assert_same_bits, dataset

SURVIVAL = "Surv(rfstime, status) ~ hormon"
COUNTED = {
    "n_trees": lambda d, n: rb.gbm.gbm("age ~ size", d, n_trees=n, seed=1).losses,
    "cv_folds": lambda d, n: rb.gbm.gbm("age ~ size", d, n_trees=5, cv_folds=n, seed=1).losses,
    "df": lambda d, n: rb.rstpm2.stpm2(SURVIVAL, d, df=n).coefficients,
    "ncomp": lambda d, n: rb.pls.plsr("age ~ . - pid", d, ncomp=n).coefficients,
    "nfolds": lambda d, n: rb.glmnet.cv_glmnet(d, "age", nfolds=n, seed=1).cv,
    "n_chains": lambda d, n: (
        (
            rb.rjags.sample(
                "model { x ~ dnorm(0, 1) }", variables="x", n_iter=50, n_chains=n, seed=1
            )
        ).parameters
    ),
    "bootstrap": lambda d, n: rb.methods.two_part.fit(
        d, outcome="pgr", risk_factor="age", grid=3, bootstrap=n, seed=1
    ).recycled(),
}


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize("argument", COUNTED)
def test_a_count_is_any_whole_number_and_nothing_else(argument):
    data, call = dataset("survival", "gbsg"), COUNTED[argument]
    expected = call(data, 4)
    for alike in (4.0, np.int64(4)):
        assert_same_bits(call(data, alike), expected)
    for wrong in (4.5, "4", True, -1, np.nan, [4]):
        with pytest.raises(ValueError, match=f"{argument} must be .*a whole number"):
            call(data, wrong)


def test_choices_booleans_and_levels_are_checked_in_functions_and_methods():
    data = dataset("survival", "gbsg")
    with pytest.raises(ValueError, match="ties must be one of 'efron', 'breslow', 'exact'"):
        rb.survival.coxph(SURVIVAL, data, ties="bres")
    with pytest.raises(ValueError, match="robust must be True or False, not 'no'"):
        rb.survival.coxph(SURVIVAL, data, robust="no")
    with pytest.raises(TypeError, match=r"no argument 'clusters'\. The nearest is 'cluster'"):
        rb.survival.coxph(SURVIVAL, data, clusters="pid")
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        rb.survival.coxph(SURVIVAL, data, robust=np.True_).predict_interval(data, level=95)
