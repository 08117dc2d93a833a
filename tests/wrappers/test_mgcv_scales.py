"""A column's unit and origin do not change an additive model, and weights are never ignored."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.mgcv import bam, gam, gamm
from tests.support import assert_same_bits, r_values, rscript

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")
RESCALED = "parametric columns rescaled"
SETUP = """
library(mgcv)
i <- 1:200
d <- data.frame(x = (i * 37) %% 101 / 101, u = (i * 59) %% 128 / 128, g = letters[i %% 3 + 1])
d <- transform(d, y = sin(6 * x) + u + sin(i^2) / 3, w = 1 + i %% 4, m = i^2 %% 7 %% 3)
d <- transform(d, k = floor(exp(y + 1)), p = exp(y), o = x / 2)
d$x[c(3, 9)] <- NA
"""
DAY, YEAR = 86400, 365 * 86400
# The call, the formula, the origin and unit of v, and further arguments in Python and in R.
MODELS = {
    "year": (gam, "y ~ v + s(x)", 1.7e9, YEAR, {}, ""),
    "no smooth": (gam, "y ~ v + x", 0, 1e9, {}, ""),
    "tiny": (gam, "y ~ v + s(x)", 0, 1e-9, {}, ""),
    "week of dates": (gam, "y ~ v + s(x)", 19000, 7, {}, ""),
    "interaction": (gam, "y ~ v * g - 1 + s(x) + offset(o)", 1.7e9, YEAR, {}, ""),
    "REML": (gam, "y ~ v + s(x)", 1.7e9, DAY, {"method": "REML"}, "method = 'REML'"),
    "counts": (gam, "k ~ v + s(x)", 1.7e9, DAY, {"family": "nb"}, "family = nb"),
    "bam": (bam, "y ~ v + s(x)", 1.7e9, DAY, {"weights": "w"}, "weights = w"),
    "gamm": (gamm, "y ~ v + s(x)", 1.7e9, YEAR, {}, ""),
}
UNWEIGHTED = {
    "multinom(K=2)": ["m ~ x", "~ u"],
    "gaulss": ["y ~ x", "~ u"],
    "mvn(d=2)": ["y ~ x", "p ~ u"],
    "ziplss": ["m ~ x", "~ u"],
    "gevlss": ["y ~ x", "~ 1", "~ 1"],
    "gammals": ["p ~ x", "~ u"],
    "gumbls": ["y ~ x", "~ u"],
    "twlss": ["p ~ x", "~ 1", "~ 1"],
    "shash": ["y ~ x", "~ 1", "~ 1", "~ 1"],
    "cpois": ["k ~ x"],
}


@pytest.fixture(scope="module")
def in_r():
    """The models are fitted with v between 0 and 1, where mgcv is right."""
    code = {"data": "as.list(d)"}
    for name, (fun, formula, _, _, _, more) in MODELS.items():
        code[name] = f"""
            fit <- {fun.__name__}({formula}, data = transform(d, v = u){more and ", " + more})
            if (inherits(fit, "gamm")) fit <- fit$gam
            c(lapply(predict(fit, transform(d, v = u), se.fit = TRUE), as.vector), list(
              slope = unname(summary(fit)$p.table["v", 1:2]), edf = sum(fit$edf),
              test = summary(fit)$s.table[, 3], criterion = unname(fit$gcv.ubre)))"""
    code["aliased"] = """
        fit <- gam(y ~ u + two + s(x), data = transform(d, two = 2), method = "REML")
        as.vector(predict(fit, transform(d, two = 2)))"""
    return r_values(SETUP, code)


@pytest.fixture
def data(in_r):
    return pd.DataFrame(in_r["data"])


@pytest.mark.parametrize("name", MODELS)
def test_unit_and_origin_do_not_matter(name, data, in_r):
    fun, formula, origin, unit, settings, _ = MODELS[name]
    data, expected = data.assign(v=origin + unit * data["u"]), in_r[name]
    fit = fun(formula, data, **settings)
    assert RESCALED in fit.provenance.departures
    predicted = fit.predict_interval(data)
    assert_allclose(predicted["estimate"], expected["fit"], atol=1e-6)
    assert_allclose(predicted["std_error"], expected["se.fit"], rtol=1e-5)
    slope = fit.coefficients.loc["v", ["estimate", "std_error"]]
    assert_allclose(slope * unit, expected["slope"], rtol=1e-6)
    assert_allclose(fit.stats.edf, expected["edf"], rtol=1e-6)
    if len(fit.smooths):
        assert_allclose(fit.smooths["statistic"], expected["test"], rtol=1e-5)
    if fit.method in ("REML", "fREML"):
        assert_allclose(fit.stats.criterion, expected["criterion"] + np.log(unit), rtol=1e-7)


@pytest.mark.parametrize("fun", [gam, bam])
def test_datetimes_beside_an_aliased_term(fun, data, in_r):
    data["seen at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(data["u"] * DAY, "s")
    fit = fun("y ~ `seen at` + two + s(x)", data.assign(two=2.0), method="REML")
    assert fit.coefficients["estimate"].isna().tolist() == [False, False, True]
    assert_allclose(fit.fitted_values, in_r["aliased"], atol=1e-5)


@pytest.mark.parametrize(
    ("fun", "formula", "settings"),
    [
        (gam, "y ~ v + s(x)", {"method": "REML"}),
        (gam, "y ~ v + I(2 * v) + s(x)", {}),
        (gam, "y ~ v + s(x, by=v)", {}),
        (gamm, "y ~ v + s(x)", {}),
    ],
)
def test_large_values_that_mgcv_copes_with_keep_their_bits(fun, formula, settings, data):
    data["v"] = 2e4 * data["u"]
    fit = fun(formula, data, **settings)
    with rb.options(original=True):
        assert_same_bits(fit.covariance, fun(formula, data, **settings).covariance)
    assert RESCALED not in fit.provenance.departures


@pytest.mark.parametrize("name", ["year", "gamm"])
def test_the_exported_script_rescales_too(name, data, tmp_path):
    fit = MODELS[name][0]("y ~ v + s(x)", data.assign(v=1.7e9 + YEAR * data["u"]))
    script = fit.export_script(tmp_path)
    model = "fit$gam" if name == "gamm" else "fit"
    script.write_text(script.read_text() + f'cat("\\n", sprintf("%a", {model}$Vp))')
    printed = rscript(script, cwd=tmp_path).splitlines()[-1].split()
    assert_same_bits(list(map(float.fromhex, printed)), fit.covariance.to_numpy().ravel("F"))


@pytest.mark.parametrize(
    ("fun", "formula", "origin", "unit", "settings", "cause"),
    [
        (gam, "y ~ v + s(x)", 1.7e9, 600, {}, "'v' varies by less than a millionth"),
        (bam, "y ~ v + s(x)", 1.7e9, 600, {"discrete": True}, "'v' varies by less"),
        (gam, "y ~ s(x, by=v) + s(g, bs='re')", 0, 1e9, {}, r"'s\(x\):v' are too large"),
        (gamm, "y ~ s(o) + s(x, by=v)", 0, 1e9, {}, r"'s\(x\):v' are too large"),
        (gam, "y ~ v + s(x)", 0, 1e9, {"para_pen": {"v": [np.eye(1)]}}, "'v' are too large"),
    ],
)
def test_what_cannot_be_rescaled_is_refused(fun, formula, origin, unit, settings, cause, data):
    data["v"] = origin + unit * data["u"]
    with pytest.raises(ValueError, match=cause):
        fun(formula, data, **settings)


@pytest.fixture(scope="module")
def effect_of_weights():
    code = {}
    for family, formulas in UNWEIGHTED.items():
        model = f"list({', '.join(formulas)})" if formulas[1:] else formulas[0]
        fit = f"coef(gam({model}, {family}, d"
        code[family] = f"max(abs({fit})) - {fit}, weights = w))))"
    return r_values(SETUP, code)


@pytest.mark.locked_r
@pytest.mark.parametrize("family", UNWEIGHTED)
def test_weights_that_a_family_ignores_are_refused(family, data, effect_of_weights):
    assert effect_of_weights[family] == 0
    with pytest.raises(ValueError, match="ignores weights"):
        gam(UNWEIGHTED[family], data, family=family, weights="w")


@pytest.mark.locked_r
def test_weights_of_one_and_the_original_are_not_refused(data):
    formulas = UNWEIGHTED["gaulss"]
    ones = gam(formulas, data, family="gaulss", weights=np.ones(len(data)))
    with rb.options(original=True):
        stock = gam(formulas, data, family="gaulss", weights="w")
    assert_same_bits(ones.all_coefficients, stock.all_coefficients)
    with pytest.raises(ValueError, match="'cpois' ignores weights"):
        gam("cbind(k, 1 + m %% 2) ~ x", data, family="gfam(list(cpois, gaussian))", weights="w")
