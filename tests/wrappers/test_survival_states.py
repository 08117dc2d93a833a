"""The multi-state Cox model, and clogit. tests/arguments/survfit.py has each argument."""

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.survival import Clogit, MultiStateCoxph, clogit, coxph, from_r
from tests.support import assert_same_bits, dataset, r_values

SETUP = """
library(survival)
m <- head(mgus2, 300)
m$mid <- ifelse(m$pstat == 1 & m$ptime < m$futime, m$ptime, m$futime)
ill <- m$mid < m$futime
end <- ifelse(m$death == 1, "dead", "none")
d <- rbind(
  transform(m, start = 0, stop = mid, e = ifelse(ill, "ill", end), from = "well"),
  transform(m, start = mid, stop = futime, e = end, from = "ill")[ill, ]
)
d$e <- factor(d$e, c("none", "ill", "dead"))
fit <- coxph(Surv(start, stop, e) ~ age + strata(sex), d, id = id, istate = from)
matched <- clogit(case ~ induced + spontaneous + strata(stratum), infert)
"""
FORMULA = "Surv(start, stop, e) ~ age"
STATES = {"censored": "none", "id": "id", "istate": "from"}


@pytest.fixture(scope="module")
def data():
    m = dataset("survival", "mgus2").head(300)
    mid = m.ptime.where((m.pstat == 1) & (m.ptime < m.futime), m.futime)
    ill, end = mid < m.futime, np.where(m.death == 1, "dead", "none")
    first = m.assign(start=0, stop=mid, e=np.where(ill, "ill", end), **{"from": "well"})
    return pd.concat([first, m.assign(start=mid, stop=m.futime, e=end, **{"from": "ill"})[ill]])


@pytest.fixture(scope="module")
def fit(data):
    return coxph(f"{FORMULA} + strata(sex)", data, **STATES)


@pytest.fixture(scope="module")
def in_r():
    return r_values(
        SETUP,
        {
            "states": "fit$states",
            "covariance": "vcov(fit)",
            "zph": "cox.zph(update(fit, . ~ age))$table",
            "probabilities": """new <- data.frame(age = c(60, 80))
            p <- summary(survfit(fit, new), c(0, 50, 100))$pstate
            unname(rbind(p[4:6, 1, ], p[1:3, 2, ]))""",
            "well -> dead": """coef(coxph(Surv(start, stop, e == 'dead') ~ age + strata(sex),
              d[d$from == 'well', ], ties = 'breslow'))""",
            "ill -> dead": """coef(coxph(Surv(start, stop, e == 'dead') ~ age + strata(sex),
              d[d$from == 'ill', ], ties = 'breslow'))""",
            "odds": "summary(matched)$conf.int[, 1]",
            "within sets": "predict(matched, infert[1:3, ], type = 'risk')",
            "in the sample": "predict(matched, infert[1:3, ], reference = 'sample')",
        },
    )


def test_each_coefficient_stands_under_its_own_transition(fit, data, in_r):
    assert fit.states == tuple(in_r["states"])
    for transition in ("well -> dead", "ill -> dead"):
        estimate = fit.coefficients.loc[(transition, "age"), "estimate"]
        assert estimate == pytest.approx(in_r[transition].item(), rel=1e-6)
    assert_same_bits(fit.covariance, in_r["covariance"])
    tests = coxph(FORMULA, data, **STATES).cox_zph()
    assert_same_bits(tests, in_r["zph"])
    assert tests.index[0] == "well -> ill: age"
    with pytest.raises(ValueError, match="with strata"):
        fit.cox_zph()
    assert fit.transitions.loc["well", "ill"] == (data.e == "ill").sum()
    assert fit.transitions["(censored)"].sum() == (data.e == "none").sum()


def test_each_row_gets_the_probabilities_of_its_own_stratum(fit, in_r):
    new = pd.DataFrame({"age": [60, None, 80], "sex": ["M", "M", "F"]}, ["a", "b", "c"])
    table = fit.state_probabilities(new, times=[0, 50, 100])
    assert_same_bits(table.loc[["a", "c"]], in_r["probabilities"])
    assert table.loc["b"].isna().all(axis=None) and tuple(table) == fit.states
    ax = fit.plot_states(new.tail(1), states=["ill"])
    assert_same_bits(ax.lines[0].get_ydata(), fit.state_probabilities(new.tail(1))["ill"])


def test_states_that_are_left_come_first_also_without_istate(fit, data):
    unnamed = coxph(f"{FORMULA} + strata(sex)", data[::-1], censored="none", id="id")
    assert unnamed.states == ("(s0)", "ill", "dead")
    np.testing.assert_allclose(unnamed.coefficients, fit.coefficients, rtol=1e-9)


def test_a_shared_coefficient_names_its_transitions(data):
    odd = data.rename(columns={"hgb": "h/b"})
    shared = ["'well':'dead' + 'ill':'dead' ~ `h/b` / common"]
    fit = coxph(FORMULA, odd, transitions=shared, **STATES)
    assert ("well -> dead & ill -> dead", "h/b") in fit.coefficients.index
    assert fit.state_probabilities(odd.head(1), times=50).sum(axis=None) == pytest.approx(1)


def test_an_unused_category_changes_no_probability(data):
    spare = data.assign(sex=data.sex.cat.add_categories("other"))
    fits = [coxph(f"{FORMULA} + sex", one, **STATES) for one in (data, spare)]
    clean, odd = (fit.state_probabilities(data.head(2), times=50) for fit in fits)
    np.testing.assert_allclose(odd, clean, rtol=1e-10)
    with pytest.raises(ValueError, match="never saw"):
        fits[1].state_probabilities(data.head(1).assign(sex="other"))


def test_clogit_equals_r(in_r):
    infert = dataset("datasets", "infert").rename(index="row {}".format)
    fit = clogit("case ~ induced + spontaneous + strata(stratum)", infert)
    np.testing.assert_allclose(fit.odds_ratios["estimate"], in_r["odds"], rtol=1e-15)
    assert fit.formula == "case ~ induced + spontaneous + strata(stratum)"
    assert fit.linear_predictors.index.equals(infert.index)
    assert_same_bits(fit.predict(infert.head(3), type="risk"), in_r["within sets"])
    without_sets = infert.head(3).drop(columns="stratum")
    assert_same_bits(fit.predict(without_sets, reference="sample"), in_r["in the sample"])
    with pytest.raises(ValueError, match="exact method takes no weights"):
        clogit("case ~ induced + strata(stratum)", infert, weights="age")
    with pytest.raises(ValueError, match="'induced' must be binary"):
        clogit("induced ~ case + strata(stratum)", infert)


def test_from_r(fit, data, in_r):
    with rb.Workspace() as r:
        r.run(SETUP)
        adopted, matched = from_r(r["fit"]), from_r(r["matched"])
    assert (type(adopted), type(matched)) == (MultiStateCoxph, Clogit)
    assert adopted.coefficients.equals(fit.coefficients)
    assert adopted.state_probabilities(data.head(2)).equals(fit.state_probabilities(data.head(2)))
    infert = dataset("datasets", "infert").head(3)
    assert_same_bits(matched.predict(infert, type="risk"), in_r["within sets"])


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        (FORMULA, {"id": "id"}, "the value that means censored="),
        (FORMULA, {"censored": "none"}, "id= must say"),
        ("Surv(start, stop, e) ~ strata(sex)", STATES, "needs a predictor"),
        ("Surv(stop, death) ~ age", {"istate": "from"}, "for an outcome with states"),
        (f"{FORMULA} + offset(age / 99)", STATES, "leaves an offset out"),
        (FORMULA, STATES | {"transitions": ["1:2 ~ strata(sex)"]}, "for every transition"),
    ],
)
def test_wrong_input_names_its_cause(data, formula, arguments, message):
    with pytest.raises(ValueError, match=message):
        coxph(formula, data, **arguments).state_probabilities(data.head(1))
