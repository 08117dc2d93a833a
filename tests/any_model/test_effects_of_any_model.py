"""Effects and pooling of models that have no wrapper."""

import runpy

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.effects import predictions, slopes
from rbridge.methods.imputation import pool
from tests.support import ROOT, assert_same_bits, dataset, r_values

pytestmark = [pytest.mark.filterwarnings("ignore::rbridge.RWarning"), pytest.mark.slow]

MODELS = {
    "lme4::lmer": ("bwt ~ age * smoke + (1 | race)", {}),
    "nlme::lme": ("bwt ~ age + smoke", {"random": "~ 1 | race"}),
    "glmmTMB::glmmTMB": ("low ~ age + smoke + (1 | race)", {"family": "binomial"}),
    "MASS::glm.nb": ("ftv ~ age + offset(log(lwt))", {}),
    "MASS::polr": ("size ~ age + smoke", {}),
    "pscl::zeroinfl": ("ftv ~ age + smoke | age", {}),
    "geepack::geeglm": ("low ~ age", {"id": "race", "family": "binomial"}),
}
SETUP = """
d <- transform(MASS::birthwt, size = cut(bwt, c(0, 2500, 3200, 9000), c("s", "m", "l")))
d <- d[order(d$race), ]
d <- d[-5, ]
both <- function(fit) unlist(marginaleffects::avg_slopes(fit, variables = "age")[
  c("estimate", "std.error")
])
"""


def births():
    data = dataset("MASS", "birthwt").sort_values("race", kind="stable")
    data["size"] = pd.cut(data["bwt"], [0, 2500, 3200, 9000], labels=list("sml"), ordered=False)
    return data.assign(age=data["age"].mask(np.arange(len(data)) == 4))


def fitted(function, data=None):
    formula, arguments = MODELS[function]
    return rb.fit(function, formula, births() if data is None else data, **arguments)


def in_code(function):
    formula, arguments = MODELS[function]
    more = "".join(f", {name} = {code}" for name, code in arguments.items())
    return f"{function}({formula}, data = d{more})"


@pytest.fixture(scope="module")
def in_r():
    return r_values(SETUP, {function: f"both({in_code(function)})" for function in MODELS})


def both(effects):
    return effects.coefficients[["estimate", "std_error"]].to_numpy().ravel("F")


@pytest.mark.parametrize("function", MODELS)
def test_slopes_equal_marginaleffects_to_the_bit(function, in_r):
    assert_same_bits(both(slopes(fitted(function), "age", by=True)), in_r[function])


def test_an_authors_model_gives_the_same_bare_or_adopted(in_r):
    with rb.Workspace() as r:
        r.run(SETUP)
        mixed = r.eval(in_code("lme4::lmer"))
        curve = r.eval("nls(bwt ~ a * age^b, d, list(a = 2000, b = 0.1))")
    for fit in (mixed, rb.from_r(mixed)):
        assert_same_bits(both(slopes(fit, "age", by=True)), in_r["lme4::lmer"])
    mean = predictions(curve, by=True).coefficients["estimate"].item()
    assert mean == pytest.approx(rb.from_r(curve).fitted_values.mean(), rel=1e-12)


def test_a_grouping_factor_may_be_named_group_and_left_out_of_new_rows():
    data = births().rename(columns={"race": "group", "age": "her age"})
    fit = rb.fit("lme4::lmer", "bwt ~ `her age` + (1 | group)", data)
    np.testing.assert_allclose(predictions(fit).coefficients["estimate"], fit.fitted_values, 1e-12)
    new = pd.DataFrame({"her age": [0, 1]}, ["a", "b"])
    for one in (fit, fit.as_r_object()):
        line = predictions(one, new, re_form="NA").coefficients["estimate"]
        np.testing.assert_allclose(line, fit.coefficients["estimate"].cumsum(), rtol=1e-12)


def test_each_outcome_and_each_time_has_its_own_rows():
    data = births().dropna()
    fit = fitted("MASS::polr", data)
    ours = predictions(fit, by="smoke").coefficients["estimate"].unstack("outcome")
    expected = fit.predict(data, type="probs").groupby(data["smoke"]).mean()
    np.testing.assert_allclose(ours[expected.columns], expected, rtol=1e-12)
    lung = dataset("survival", "lung")
    fit = rb.fit("flexsurv::flexsurvreg", "Surv(time, status) ~ sex", lung, dist="exp")
    ours = predictions(fit, by="sex", r_args={"times": [100, 500]}).coefficients["estimate"]
    # With a constant hazard, each group's rate is its events over its time.
    rates = (lung["status"] == 2).groupby(lung["sex"]).sum() / lung.groupby("sex")["time"].sum()
    np.testing.assert_allclose(ours, np.exp(-np.outer([100, 500], rates)).ravel(), rtol=1e-3)


def test_mixed_models_pool_as_in_mice():
    formula = "Ozone ~ Wind + Solar.R + (1 | Month)"
    fit = "mice::mice(airquality, m = 4, maxit = 1, seed = 1, printFlag = FALSE)"
    expected = r_values(
        f"""library(broom.mixed); imputed <- {fit}
        fits <- with(imputed, lme4::lmer({formula}))""",
        {
            "table": "summary(mice::pool(fits))[c('estimate', 'std.error', 'p.value')]",
            "test": "c(mice::D1(fits, with(imputed, lme4::lmer(Ozone ~ (1 | Month))))$result)",
        },
    )
    with rb.Workspace() as r:
        theirs = r.eval(f"with({fit}, lme4::lmer({formula}))")
        frames = r.eval(f"lapply(1:4, mice::complete, data = {fit})")
    for pooled in (pool(theirs), pool(rb.fit("lme4::lmer", formula, d) for d in frames)):
        table = pooled.coefficients[["estimate", "std_error", "p_value"]]
        np.testing.assert_allclose(table, expected["table"], rtol=1e-10)
        np.testing.assert_allclose(pooled.test(["Wind", "Solar.R"]), expected["test"], rtol=1e-10)


def test_pool_knows_what_any_model_estimates():
    data = births().dropna()
    other = data.assign(age=data["age"] + np.arange(len(data)) % 3)

    def mixed(terms, data, **arguments):
        return rb.fit("lme4::glmer", f"low ~ {terms} + (1 | race)", data, nAGQ=0, **arguments)

    logit = mixed("age", data, family="binomial")
    assert pool([logit, logit]).odds_ratios().index.tolist() == ["(Intercept)", "age"]
    with pytest.raises(ValueError, match="link"):
        pool([logit, mixed("age", data, family="binomial('probit')")])
    with pytest.raises(ValueError, match="knots"):
        pool(mixed("ns(age, 2)", one, family="binomial") for one in (data, other))
    downward = data.assign(size=data["size"].cat.reorder_categories(list("lms")))
    with pytest.raises(ValueError, match="levels or contrasts of 'size'"):
        pool(fitted("MASS::polr", one) for one in (data, downward))
    # rlm gives no residual degrees of freedom, and lme's are those within its 3 groups.
    robust = rb.fit("MASS::rlm", "bwt ~ age", data)
    assert set(pool([robust] * 2).variance["df_complete"]) == {188 - 2}
    assert set(pool([fitted("nlme::lme")] * 2).variance["df_complete"]) == {188 - 3 - 2}


@pytest.mark.filterwarnings("error::rbridge.RWarning")
def test_the_example_is_short_and_runs(tmp_path, monkeypatch):
    path = ROOT / "examples/mixed_model.py"
    assert len(path.read_text().splitlines()) < 25
    monkeypatch.chdir(tmp_path)
    made = runpy.run_path(path)
    assert made["table"].frame.loc["Observations"].tolist() == ["111", "", "", "153", "", ""]
    assert made["after"].coefficients.loc["Wind", "conf_high"].item() < 0
    assert {file.name for file in tmp_path.iterdir()} == {"ozone.html", "ozone.png"}
