"""Each departure's model gives one number by every route that can express it, or names its wrapper.

A route cannot express a correction to a wrapper's own method or argument, such as `eform`, nor a
function that takes no formula and data, such as those of survey, glmnet and rjags.
"""

from dataclasses import dataclass, field

import numpy as np
import pytest

import rbridge as rb
from tests.original.cases import CASES, SETUP, frames

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")


@dataclass
class Model:
    """`asked` are the arguments of `predict`, or None to compare the estimates."""

    function: str
    formula: str
    data: str
    arguments: dict = field(default_factory=dict)
    asked: dict | None = None
    has_effects: bool = True

    def wrapped(self):
        package, name = self.function.split("::")
        wrapper = getattr(getattr(rb, package), name)
        return wrapper(self.formula, self.rows(), **self.arguments)

    def rows(self):
        return getattr(frames(), self.data)

    def code(self):
        def spelt(name, value):
            is_code = name in ("offset", "weights", "family")
            return f", {name.replace('_', '.')} = {value if is_code else repr(value)}"

        more = "".join(spelt(*pair) for pair in self.arguments.items() if pair[0] != "seed")
        return f"set.seed(1); {self.function}({self.formula}, data = {self.data}{more})"


COX, LINK = "Surv(t, status) ~ ", {"type": "link"}
POISSON = {"family": "poisson"}
TREES = {"distribution": "gaussian", "n_trees": 20, "seed": 1}
PREDICTIONS = {
    "glm offset": Model("stats::glm", "carb ~ hp", "mt", POISSON | {"offset": "lw"}, LINK),
    "centred term": Model("stats::lm", "mpg ~ I(wt - mean(wt))", "mt", {}, {}),
    "mgcv offset": Model("mgcv::gam", "carb ~ hp + offset(lw)", "mt", POISSON, LINK),
    "mgcv basis": Model("mgcv::gam", "stations ~ s(scale(mag), k = 4)", "qk", {}, LINK),
    "Cox offset": Model(
        "survival::coxph", COX + "nodes + offset(a)", "gb", {}, {"type": "expected"}
    ),
    "Cox aliased": Model(
        "survival::coxph", COX + "a + I(2 * a)", "gb", {}, {"type": "expected"}, False
    ),
    "Cox stratum": Model(
        "survival::coxph", COX + "a + strata(meno)", "gb", {}, {"type": "survival"}
    ),
    "survreg offset": Model("survival::survreg", COX + "nodes + offset(a)", "gb", {}, {}),
    "plsr levels": Model("pls::plsr", "mpg ~ factor(gear, unique(gear)) + wt", "mt", {}, {}, False),
    "gbm offset": Model("gbm::gbm", "nodes ~ age + offset(a)", "gb", TREES, {}, False),
    "gbm basis": Model("gbm::gbm", "t ~ scale(size) + nodes", "gb", TREES, {}, False),
}
FITS = {
    "terms named alike": Model("stats::lm", "mpg ~ g + gb", "mt"),
    "mgcv offsets": Model("mgcv::gam", "carb ~ hp + offset(lw) + offset(drat)", "mt", POISSON),
    "mgcv aliased": Model("mgcv::gam", "mpg ~ wt + I(2 * wt) + s(hp)", "mt", {"method": "REML"}),
    "mgcv scales": Model("mgcv::gam", "stations ~ when + s(mag)", "qk"),
}
NAMED = {
    "gamm likelihood": Model("mgcv::gamm", "stations ~ s(mag)", "qk", POISSON),
    "gamm residuals": Model("mgcv::gamm", "distance ~ s(age, k = 4)", "growth"),
    "stpm2 time": Model("rstpm2::stpm2", "Surv(rfstime / 365.25, status) ~ hormon", "gb"),
    "stpm2 names": Model("rstpm2::stpm2", COX + "cbind(a, a^2, a^3)", "gb"),
    "stpm2 special terms": Model(
        "rstpm2::stpm2", COX + "offset(a) + cluster(id) + hormon + nodes", "gb", {"robust": True}
    ),
    "stpm2 ids": Model("rstpm2::stpm2", COX + "hormon", "gb", {"cluster": "close", "robust": True}),
    "stpm2 exact intervals": Model(
        "rstpm2::stpm2", "Surv(t, upper, status, type='interval') ~ 1", "gb", {"bhazard": "rate"}
    ),
    "late entry": Model("survival::survfit", "Surv(age, age + t, status) ~ 1", "gb"),
    "start of states": Model("survival::survfit", "Surv(t, factor(grade)) ~ 1", "gb"),
    "plsr components": Model("pls::plsr", "V1 ~ .", "wide"),
    "gbm weights": Model("gbm::gbm", "t ~ age", "gb", TREES | {"weights": "w", "cv_folds": 3}),
    "far recipients": Model("Hmisc::aregImpute", "~ Ozone + Temp + Wind", "air"),
}
# Of the others, these are tested below, or have rb.fit or rb.effects for their only route.
ELSEWHERE = {
    *("Cox risk", "svyglm offset", "svyglm basis", "mean hazard", "large column"),
    *("saturated survival", "survreg effects", "flexsurv effects", "ratio of predictions"),
    *("survey average", "scattered clusters", "panel", "sorted predictions", "far column"),
    *("gam sandwich", "matched effects", "multi-state ties"),
}
ONLY_IN_WRAPPERS = {
    *("bam sp", "tiny parameter", "survey ids", "trimmed replicates", "missing outside a subset"),
    *("group without values", "levels by group", "text in svyby", "svyciprop", "svychisq"),
    *("trials", "svycoxph replicates", "reversed donors", "subtracted variable", "stpm2 init"),
    *("eform", "glmnet responses", "gbm columns"),
}


@pytest.fixture(scope="module")
def r():
    with rb.Workspace() as workspace:
        workspace.run(SETUP)
        yield workspace


def test_every_case_is_placed():
    assert sorted([*PREDICTIONS, *FITS, *NAMED, *ELSEWHERE, *ONLY_IN_WRAPPERS]) == sorted(CASES)


@pytest.mark.parametrize("name", PREDICTIONS)
def test_every_route_predicts_alike(name, r):
    model = PREDICTIONS[name]
    new = model.rows().iloc[[20, 4, 2]]
    expected = model.wrapped().predict(new, **model.asked)
    fits = [
        rb.fit(model.function, model.formula, model.rows(), **model.arguments),
        rb.from_r(r.eval(model.code())),
        rb.from_r(r.eval(model.code()), summary_args={}),
    ]
    for fit in fits:
        np.testing.assert_allclose(fit.predict(new, **model.asked), expected, rtol=1e-10)
        if model.has_effects:
            effects = rb.effects.predictions(fit, new, **model.asked, vcov=False)
            np.testing.assert_allclose(effects.coefficients["estimate"], expected, rtol=1e-10)


@pytest.mark.parametrize("name", FITS)
def test_rb_fit_has_the_wrappers_table(name):
    model = FITS[name]
    expected = model.wrapped().coefficients
    fit = rb.fit(model.function, model.formula, model.rows(), **model.arguments)
    np.testing.assert_allclose(fit.coefficients[list(expected)], expected, rtol=1e-10)


@pytest.mark.parametrize("name", NAMED)
def test_rb_fit_names_the_wrapper(name):
    model = NAMED[name]
    with pytest.raises(ValueError, match=r"Use rb\.(mgcv|rstpm2|survival|pls|gbm|hmisc)\."):
        rb.fit(model.function, model.formula, model.rows(), **model.arguments)


def test_the_errors_of_predictions():
    rows = frames().gb
    wrapped = rb.survival.coxph(COX + "nodes", rows).predict_interval(rows.head(), type="risk")
    fit = rb.fit("survival::coxph", COX + "nodes", rows)
    errors = fit.predict(rows.head(), type="risk", se_fit=True)["se.fit"]
    np.testing.assert_allclose(errors, wrapped["std_error"], rtol=1e-12)
    with pytest.raises(ValueError, match=r"rb\.rstpm2\.stpm2"):
        rb.fit("rstpm2::stpm2", COX + "hormon", rows).predict(rows.head(), se_fit=True)


@pytest.mark.parametrize("name", ["svyglm offset", "svyglm basis"])
def test_an_adopted_survey_model(name, r):
    expected, new = CASES[name].call(frames()), frames().x.head()
    model = r.eval(CASES[name].r.removeprefix("coef(predict(").removesuffix(", x[1:5, ]))"))
    for fit in (rb.from_r(model), rb.from_r(model, summary_args={})):
        np.testing.assert_allclose(fit.predict(new), expected, rtol=1e-10)
        effects = rb.effects.predictions(fit, new).coefficients["estimate"]
        np.testing.assert_allclose(effects, expected, rtol=1e-10)
