"""`rb.call` gives what the same call gives in R."""

import pytest

import rbridge as rb
from tests.support import assert_same_bits, dataset, r_values


def test_a_function_that_has_a_seed_argument_gets_it():
    with rb.Workspace() as r:
        r.run("f <- function(n, seed = -1) c(seed, runif(n))")
        function = r["f"]
    assert rb.call("do.call", function, {"n": 0}, seed=3) == -1
    fit = rb.stats.lm("dist ~ speed", dataset("datasets", "cars"))
    drawn = rb.call("stats::simulate", fit, seed=3)
    assert rb.call("attr", drawn, "seed") == 3
    expected = r_values("", {"draws": "simulate(lm(dist ~ speed, cars), seed = 3)[[1]]"})
    assert_same_bits(drawn.iloc[:, 0], expected["draws"])
    assert rb.call("attr", rb.call("simulate", fit, 1, 7, seed=3), "seed") == 7
    assert len(rb.call("attr", rb.call("simulate", fit), "seed")) > 600


def test_a_function_finds_the_rest_of_its_package():
    formula = "Surv(rectime, censrec == 1) ~ hormon"
    data = dataset("rstpm2", "brcancer").head(200)
    fit = rb.call("rstpm2::pstpm2", rb.RCode(formula), data=data, sp=0.1)
    code = f"coef(pstpm2({formula}, data = brcancer[1:200, ], sp = 0.1))"
    expected = r_values("suppressMessages(library(rstpm2))", {"coef": code})["coef"]
    assert_same_bits(rb.call("bbmle::coef", fit), expected)


def test_an_object_whose_package_is_missing_names_it():
    code = "asS4(structure(list(), class = structure('lmerMod', package = 'absent')))"
    with pytest.raises(rb.RPackageError, match="'absent'"):
        rb.call("length", rb.call("identity", rb.RCode(code)))
