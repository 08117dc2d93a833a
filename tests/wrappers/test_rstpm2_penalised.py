"""pstpm2. tests/arguments/pstpm2.py has each argument."""

import numpy as np
import pytest

import rbridge as rb
from rbridge.rstpm2 import Pstpm2, from_r, pstpm2
from tests.arguments.rstpm2 import SETUP, data
from tests.support import assert_same_bits, r_values

SMOOTHS = "~ s(log(t), k = 5) + s(age, k = 4)"
FIT = f"fit <- pstpm2(Surv(t, status) ~ trt + laser, d, smooth.formula = {SMOOTHS})"
TYPES = ["surv", "cumhaz", "hazard", "density", "odds", "link", "rmst", "meansurv"]
CONTRASTS = ["hr", "or", "sdiff", "hdiff", "rmstdiff", "meansurvdiff", "meanhr", "af"]


@pytest.fixture(scope="module")
def fit():
    return pstpm2("Surv(t, status) ~ trt + laser", data(), smooth_formula=SMOOTHS)


@pytest.fixture(scope="module")
def in_r():
    ask = "unname(unlist(ask(d[1:2, ], TRUE, type = '{}', var = 'trt', se.fit = TRUE)))"
    return r_values(f"{SETUP}\n{FIT}", {type: ask.format(type) for type in TYPES + CONTRASTS})


def limits(fit, type="surv"):
    var = "trt" if type in CONTRASTS else None
    table = fit.predict_interval(data().head(2), type=type, times=2, var=var)
    return table[["estimate", "conf_low", "conf_high"]].to_numpy().ravel("F")


@pytest.mark.parametrize("type", TYPES + CONTRASTS)
def test_predictions_equal_r(fit, in_r, type):
    assert_same_bits(limits(fit, type), in_r[type])


def test_the_plotted_curve_is_the_mean_survival(fit):
    drawn = fit.plot(by="laser").lines[1]
    xenon = data().query("laser == 'xenon'")
    mean = fit.predict(xenon, type="meansurv", times=drawn.get_xdata()[[10, 40]])
    np.testing.assert_allclose(drawn.get_ydata()[[10, 40]], mean, rtol=1e-12)
    assert fit.plot_prediction(xenon.head(1), type="hazard").lines
    assert list(fit.smooths.index) == ["s(log(t))", "s(age)"] and "mgcv" in fit.provenance.packages


def test_from_r(fit, in_r):
    with rb.Workspace() as r:
        r.run(f"{SETUP}\n{FIT}")
        adopted = from_r(r["fit"])
    assert type(adopted) is Pstpm2 and adopted.stats == fit.stats
    assert_same_bits(limits(adopted), in_r["surv"])


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize(
    ("terms", "arguments", "message"),
    [
        ("s(age)", {}, "Smooths go in smooth_formula"),
        ("trt", {"smooth_formula": "~ log(t)"}, "needs a penalised term"),
        ("laser", {"tvc": {"laser": 4}}, "lose its main effect"),
        ("trt", {"robust": True, "cluster": "id"}, "ignore clusters"),
        ("trt", {"sp": [1, 2]}, "this model has 1"),
        ("trt", {"sp": 1, "criterion": "BIC"}, "not both"),
        ("trt", {"r_args": {"df": 2}}, "ignores df"),
    ],
)
def test_wrong_input_names_its_cause(terms, arguments, message):
    with pytest.raises(ValueError, match=message):
        pstpm2(f"Surv(t, status) ~ {terms}", data(), **arguments)
