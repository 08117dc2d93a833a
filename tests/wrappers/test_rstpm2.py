import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.modeling import backtick
from rbridge.rstpm2 import stpm2
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset, r_values, reference, rscript

SIMPLE = "Surv(years, status) ~ hormon"
CONTRASTS = ("hr", "or", "sdiff", "hdiff", "rmstdiff", "meansurvdiff", "meanhr", "af")
TYPES = ("surv", "fail", "cumhaz", "hazard", "density", "odds", "link", "rmst", "meansurv")
CASES = {
    "default": ("Surv(rfstime, status) ~ hormon", "gbsg", {}),
    "years": ("Surv(rfstime / 365.25, status) ~ hormon + nodes", "gbsg", {"df": 4}),
    "odds": ("Surv(years, status) ~ stage + ns(age, 2)", "gbsg", {"df": 2, "link_type": "PO"}),
    "probit": ("Surv(years, status) ~ hormon * meno", "gbsg", {"link_type": "probit"}),
    "additive": (SIMPLE, "gbsg", {"link_type": "AH"}),
    "aranda": (SIMPLE, "gbsg", {"link_type": "AO", "theta_ao": 0.5}),
    "tvc": (f"{SIMPLE} + nodes", "gbsg", {"tvc": {"hormon": 2}}),
    "formulas": (
        SIMPLE,
        "gbsg",
        {"smooth_formula": "~ ns(log(years), df = 2)", "tvc_formula": "~ hormon:log(years)"},
    ),
    "knots": (SIMPLE, "gbsg", {"knots": [3, 1], "boundary_knots": [0.2, 6]}),
    "delayed": ("Surv(start, stop, event) ~ age + transplant", "heart", {"df": 2}),
    "relative": (SIMPLE, "gbsg", {"bhazard": "rate"}),
    "cure": (f"{SIMPLE} + bhazard(rate)", "gbsg", {"cure": True}),
    "weighted": (SIMPLE, "gbsg", {"weights": "grade", "robust": True}),
    "missing": ("Surv(time, status) ~ sex + wt.loss", "lung", {}),
    "frailty": ("Surv(time, status) ~ sex", "kidney", {"df": 2, "cluster": "id"}),
    "clustered": ("Surv(futime, status) ~ trt", "retinopathy", {"cluster": "id", "robust": True}),
    "interval": ("Surv(lower, upper, type='interval2') ~ hormon", "gbsg", {"df": 2}),
}


@pytest.fixture(scope="module")
def in_r():
    return reference("rstpm2")


@pytest.fixture(scope="module")
def gbsg():
    data = dataset("survival", "gbsg")
    lower = data.rfstime // 100 * 100 + 1
    return data.assign(
        years=data.rfstime / 365.25,
        # R's exp, since NumPy's may differ in the last bit.
        rate=0.0002 * rb.call("exp", 0.07 * data.age.to_numpy()),
        stage=data.grade.map({1: "low", 2: "mid", 3: "High"}),
        lower=lower,
        upper=(lower + 99).where(data.status == 1),
    )


@pytest.fixture(scope="module")
def fits(gbsg):
    return {
        name: stpm2(formula, gbsg if data == "gbsg" else dataset("survival", data), **arguments)
        for name, (formula, data, arguments) in CASES.items()
    }


def limits(table):
    return table[["estimate", "conf_low", "conf_high"]]


@pytest.mark.parametrize("case", CASES)
def test_equals_rscript(case, fits, in_r):
    fit, expected = fits[case], in_r["fits"][case]
    assert_same_bits(fit.coefficients.iloc[:, :4], expected["table"])
    assert_same_bits(fit.covariance, expected["covariance"])
    stats = fit.stats
    assert_same_bits([stats.log_likelihood, stats.aic, stats.bic, stats.n_obs], expected["stats"])
    assert stats.converged
    if case != "years":
        assert list(fit.coefficients.index) == list(expected["table"].index)
    curve = fit.curves.query("source == 'model'")["survival"]
    assert curve.iloc[0] == 1 and curve.between(0, 1.01).all()


@pytest.mark.parametrize("type", [*TYPES, *CONTRASTS])
def test_predictions_equal_rscript(type, fits, gbsg, in_r):
    averaged = type.startswith("mean") or type == "af"
    rows = gbsg if averaged else gbsg.head(3)
    asked = {"type": type, "times": [1, 4], "exposed": {"hormon": 1} if type in CONTRASTS else None}
    expected = in_r["predictions"][type]
    assert_same_bits(fits["tvc"].predict(rows, **asked), expected["point"])
    table = fits["tvc"].predict_interval(rows, level=0.9, **asked)
    assert_same_bits(limits(table), expected["limits"])
    assert list(table.index.get_level_values("time")) == [1, 4] * (1 if averaged else 3)
    # The standard error is the limits' half width, to first order.
    narrow = fits["tvc"].predict_interval(rows.head(3), level=0.01, **asked)
    assert_allclose((narrow.conf_high - narrow.conf_low) / 0.025067, narrow.std_error, rtol=1e-3)


def test_other_ways_to_predict_equal_rscript(fits, gbsg, in_r):
    assert_same_bits(fits["years"].predict(gbsg.head()), in_r["own_times"])
    ratios = fits["years"].predict(gbsg.head(3), type="hr", var="nodes", times=[1, 4])
    assert_same_bits(ratios, in_r["one_more_node"])
    for type, expected in in_r["relative"].items():
        table = fits["relative"].predict_interval(gbsg.head(3), type=type, times=[1, 4], level=0.9)
        assert_same_bits(limits(table), expected["limits"])


@pytest.mark.parametrize("link", ["PH", "PO", "probit"])
def test_without_knots_is_survreg_and_positive_means_risk(link, gbsg, in_r):
    fit = stpm2(f"{SIMPLE} + nodes", gbsg, df=1, link_type=link)
    assert fit.stats.log_likelihood == pytest.approx(in_r["survreg"][link], abs=1e-6)
    assert fit.coefficients.loc["nodes", "estimate"] > 0
    assert fit.predict(pd.DataFrame({"hormon": 0, "nodes": [1, 9]}), times=2).diff().iloc[1] < 0


def test_an_expression_for_the_time_does_not_shift_the_likelihood(fits, gbsg, in_r):
    fit = stpm2(
        "Surv(rfstime / 365.25, status) ~ hormon",
        gbsg,
        smooth_formula="~ ns(log(rfstime / 365.25), df = 2)",
        tvc_formula="~ hormon:log(rfstime / 365.25)",
    )
    assert fit.stats == fits["formulas"].stats
    assert in_r["shifted"] < -2600 < -900 < fit.stats.log_likelihood
    with pytest.raises(ValueError, match="as it is in Surv"):
        stpm2("Surv(rfstime / 7, status) ~ 1", gbsg, smooth_formula="~ ns(log(rfstime), 2)")


@pytest.mark.parametrize(
    "formula",
    [
        "Surv(rfstime, status) ~ .",
        "Surv(event = status, time = rfstime) ~ hormon",
        "Surv(rfstime, status, type = 'right') ~ hormon",
        "survival::Surv(rfstime, status == 1) ~ hormon",
    ],
)
def test_spellings_that_fail_in_r_work(formula, fits, gbsg):
    fit = stpm2(formula, gbsg[["rfstime", "status", "hormon"]], weights=np.ones(len(gbsg)))
    assert_allclose(fit.coefficients, fits["default"].coefficients, rtol=1e-6)


def test_an_interval_from_zero_is_left_censoring(gbsg, in_r):
    data = gbsg.assign(lower=gbsg.lower.mask((gbsg.status == 1) & (gbsg.lower < 302), 0))
    fit = stpm2("Surv(lower, upper, type='interval2') ~ hormon", data, df=1)
    assert fit.stats.log_likelihood == pytest.approx(in_r["from_zero"], abs=1e-5)


def test_limits_do_not_use_rstpm2s_faulty_gradients(fits, gbsg, in_r):
    table = fits["tvc"].predict_interval(gbsg, type="meanhaz", times=[1, 4], level=0.9)
    assert_same_bits(limits(table), in_r["mean_hazard"]["numeric"]["limits"])
    assert not np.allclose(limits(table), in_r["mean_hazard"]["analytic"]["limits"], rtol=1e-2)
    for type, expected in in_r["frailty"].items():
        table = fits["frailty"].predict_interval(
            pd.DataFrame({"sex": [1, 2]}), type=type, times=100
        )
        assert_same_bits(limits(table), expected)


def test_limits_are_rs_with_a_large_column_where_those_are_right(gbsg, in_r):
    data = gbsg.assign(x=gbsg.age * 200)
    fit = stpm2("Surv(years, status) ~ x", data)
    for type, expected in in_r["large_column"].items():
        table = fit.predict_interval(data.head(3), type=type, times=[1, 4], level=0.9)
        assert_same_bits(limits(table), expected["limits"])


def test_eform_has_the_limits_of_a_true_profile_and_rs_default_has_not(in_r):
    fit = stpm2("Surv(rectime, censrec == 1) ~ hormon", dataset("rstpm2", "brcancer"))
    ours, expected = fit.eform().loc["hormon"], in_r["eform"]
    assert_allclose(ours, expected["delta"], rtol=1e-12)
    # Twice the fall in the log-likelihood at each limit, which is 3.84 for 95% limits.
    assert_allclose(expected["fall_at_delta"], 3.84, atol=0.15)
    assert (np.asarray(expected["fall_at_default"]) < 2.8).all()


def test_limits_do_not_depend_on_a_columns_unit(gbsg):
    small, large = (gbsg.assign(x=gbsg.age * unit) for unit in (1, 3000))
    tables = [
        stpm2("Surv(years, status) ~ x", data).predict_interval(data.head(2), type="rmst", times=5)
        for data in (small, large)
    ]
    assert_allclose(tables[1].estimate, tables[0].estimate, rtol=1e-3)
    assert_allclose(tables[1].std_error, tables[0].std_error, rtol=1e-2)


def test_predictions_keep_the_index_the_order_of_times_and_missing_rows(fits, gbsg):
    rows = gbsg.head(3).set_axis(["b", "a", "b"]).assign(nodes=[1, None, 5])
    fit = fits["years"]
    table = fit.predict_interval(rows, times=[4, 0, 1])
    assert list(table.index) == [(row, time) for row in "bab" for time in (4, 0, 1)]
    assert table.loc["a"].isna().all(axis=None)
    assert table.iloc[1].tolist() == [1, 0, 1, 1]
    assert fit.predict(rows, times=4).index.equals(rows.index)
    with pytest.warns(rb.RWarning, match="1 rows with missing values"):
        mean = fit.predict(rows, type="meansurv", times=[4, 0, 1, 4])
    each = table.estimate.groupby("time").mean()
    assert_allclose(mean, each[[4, 0, 1, 4]])


def test_limits_exist_where_survival_rounds_to_one(fits, gbsg):
    assert fits["years"].predict_interval(gbsg.head(1), times=1e-9).iloc[0].tolist() == [1, 0, 1, 1]


def test_starting_values_and_control(fits, gbsg):
    start = fits["default"].coefficients.estimate
    fit = stpm2(CASES["default"][0], gbsg, init=start, control={"optimiser": "NelderMead"})
    assert_allclose(fit.coefficients.estimate, start, atol=1e-3)


def test_knots_are_times(fits, in_r):
    assert_allclose(fits["years"].knots.time, in_r["knot_times"])
    assert_allclose(fits["knots"].knots.time, [0.2, 1, 3, 6])
    assert fits["tvc"].knots.groupby("spline").boundary.size().tolist() == [3, 4]


def test_plot_draws_the_standardised_curve_over_kaplan_meier(fits, gbsg, in_r):
    steps, model = (line.get_data() for line in fits["tvc"].plot().lines[:2])
    assert_allclose(np.array(steps)[:, 1:-1], list(in_r["kaplan_meier"].values()))
    exact = fits["tvc"].predict(gbsg, type="meansurv", times=np.asarray(model[0])[::7])
    assert_allclose(np.asarray(model[1])[::7], exact, atol=0.005)
    legend = fits["odds"].plot(by="stage").get_legend().get_texts()
    assert [text.get_text() for text in legend[:3]] == [
        f"stage = {s}" for s in ("High", "low", "mid")
    ]
    ax = fits["tvc"].plot_prediction(gbsg.head(2), type="hr", var="hormon")
    assert len(ax.collections) == 2 and ax.get_ylabel() == "Hazard ratio"


def test_anova(fits, gbsg, in_r):
    table = rb.rstpm2.anova(stpm2(SIMPLE, gbsg, df=4), fits["years"])
    assert_allclose(table.iloc[1][["statistic", "df", "p_value"]], in_r["anova"].iloc[2:])
    with pytest.raises(ValueError, match="different rows or outcomes"):
        rb.rstpm2.anova(fits["default"], fits["years"])


def test_messy_data_gives_the_clean_result(fits, gbsg):
    time, event, treated, nodes = HOSTILE_NAMES[:4]
    messy = pd.DataFrame(
        {
            time: gbsg.years.astype("Float64"),
            event: gbsg.status.astype("boolean"),
            treated: gbsg.hormon.astype("Int8"),
            nodes: gbsg.nodes,
            "data": object(),
        }
    )
    messy.loc[len(messy)] = [None, True, 1, 1, None]
    messy = messy.astype({time: "Float64", event: "boolean", treated: "Int8"})
    quote = backtick
    formula = f"Surv({quote(time)}, {quote(event)}) ~ {quote(treated)} + {quote(nodes)}"
    fit = stpm2(formula, messy.set_axis([7] * len(messy)), tvc={treated: 2})
    assert_same_bits(fit.coefficients, fits["tvc"].coefficients)
    assert list(fit.coefficients.index[1:3]) == [treated, nodes]
    assert (fit.stats.n_dropped, fit.time, fit.warnings) == (1, time, ())
    ratio = fit.predict(messy.head(1), type="hr", exposed={treated: 1})
    assert_same_bits(ratio, fits["tvc"].predict(gbsg.head(1), type="hr", var="hormon"))
    fit.plot(by=treated).figure.canvas.draw()
    polars = pl.DataFrame({name: gbsg[name].to_numpy() for name in ("rfstime", "status", "hormon")})
    assert stpm2(CASES["default"][0], polars).stats == fits["default"].stats


def test_columns_named_like_arguments_are_just_columns(fits, gbsg):
    data = gbsg.rename(columns={"hormon": "data", "nodes": "time", "status": "weights"})
    fit = stpm2("Surv(rfstime / 365.25, weights) ~ data + time", data, df=4)
    assert_same_bits(fit.coefficients, fits["years"].coefficients)
    assert_same_bits(fit.predict(data.head(2)), fits["years"].predict(gbsg.head(2)))


def test_from_r_and_back(fits, gbsg):
    with rb.Workspace() as r:
        r["d"] = gbsg
        r.run(
            "suppressPackageStartupMessages(library(rstpm2));"
            "fit <- stpm2(Surv(years, status) ~ stage + ns(age, 2), d, df = 2, link.type = 'PO');"
            "shifted <- stpm2(Surv(rfstime / 7, status) ~ hormon, d)"
        )
        adopted = rb.rstpm2.from_r(r["fit"])
        with pytest.raises(ValueError, match="wrong unit"):
            rb.rstpm2.from_r(r["shifted"])
        r["ours"] = fits["odds"]
        r.run("same <- identical(residuals(ours), residuals(fit))")
        assert r["same"]
    assert adopted.coefficients.equals(fits["odds"].coefficients)
    assert adopted.predict(gbsg.head(2)).equals(fits["odds"].predict(gbsg.head(2)))


def test_an_overfitted_model_is_refused(gbsg):
    random = np.random.default_rng(1)
    data = gbsg.head(60).assign(leak=lambda d: np.log(d.years) + random.normal(0, 1e-4, 60))
    with pytest.raises(ValueError, match="degenerate.*order the events"):
        stpm2("Surv(years, status) ~ leak", data)


def test_stopping_early_is_reported(gbsg):
    data = gbsg.assign(exit=gbsg.age + gbsg.rfstime / 365)
    with pytest.warns(rb.RWarning, match="before it converged"):
        fit = stpm2("Surv(age, exit, status) ~ hormon", data, bhazard=np.full(len(data), 0.01))
    assert not fit.stats.converged


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda d: d.assign(status=d.grade - 1), {}, "event 'status' must be binary"),
        (lambda d: d.assign(status=d.stage), {}, "event 'status' must be binary.*categories"),
        (lambda d: d.assign(status=0), {}, "no events"),
        (lambda d: d.assign(years=d.years - 1), {}, "'years' must not be negative"),
        (lambda d: d.assign(years=d.years.round()), {}, "'years' is zero in"),
        (lambda d: d.assign(years=np.ceil(d.years / 3)), {}, "knot falls on the boundary"),
        (lambda d: d.assign(years=1.0), {"df": 1}, "All events are at the time 1"),
        (lambda d: d.assign(years=pd.to_timedelta(d.rfstime, "D")), {}, "must be numbers"),
        (lambda d: d.assign(hormon=1), {}, "constant or a combination"),
        (lambda d: d.assign(hormon=d.status.map({0: "a", 1: "b"})), {}, "level 'a'.*no events"),
        (lambda d: d.assign(hormon=d.stage), {"tvc": {"hormon": 1}}, "score as 1, 2, 3"),
        (lambda d: d.head(0), {}, "no rows"),
        (None, {"weights": [1, 2]}, "weights has 2 values"),
        (None, {"bhazard": [-1.0] * 686}, "bhazard must not be negative"),
        (None, {"tvc": {"hormone": 1}}, "nearest is 'hormon'"),
        (None, {"control": {"maxitt": 9}}, "nearest is 'maxit'"),
        (None, {"init": {"hormon": 0}}, "one value for each coefficient"),
        (None, {"rand_dist": "LogN"}, "needs cluster="),
        (None, {"df": 0}, "df must be a whole number"),
        (None, {"df": 2, "knots": [1]}, "df or knots, not both"),
        (None, {"knots": [100]}, "inside the boundary knots"),
        (None, {"link_type": "odds"}, "link_type must be one of"),
        (None, {"r_args": {"link_type": "PO"}}, "nearest is 'link.type'"),
    ],
)
def test_wrong_input_names_its_cause(change, arguments, message, gbsg):
    with pytest.raises(ValueError, match=message):
        stpm2(SIMPLE, change(gbsg) if change else gbsg, **arguments)


@pytest.mark.parametrize(
    ("case", "arguments", "message"),
    [
        ("odds", {}, "'new', which the model never saw"),
        ("tvc", {"times": [-1]}, "times must not be negative"),
        ("tvc", {"type": "hazard", "times": 0}, "no value at the time zero"),
        ("tvc", {"type": "hr"}, "either exposed= or var="),
        ("tvc", {"var": "hormon"}, "neither exposed nor var"),
        ("tvc", {"type": "hr", "exposed": {"age": 1}}, "'age' is not among"),
        ("tvc", {"type": "meansurv"}, "needs times="),
        ("tvc", {"type": "margsurv"}, "needs a frailty model"),
        ("frailty", {"type": "meansurvdiff", "var": "sex", "times": 9}, "not available"),
    ],
)
def test_wrong_predictions_name_their_cause(case, arguments, message, fits, gbsg):
    with pytest.raises(ValueError, match=message):
        fits[case].predict(gbsg.head(2).assign(stage="new", sex=1), **arguments)


def test_predictions_that_would_ignore_an_offset_are_refused(gbsg):
    fit = stpm2(f"{SIMPLE} + offset(nodes / 20)", gbsg)
    with pytest.raises(ValueError, match="offset"):
        fit.predict(gbsg)


def test_stats_anova_takes_stpm2_fits(tmp_path):
    gbsg = dataset("survival", "gbsg")
    fits = [stpm2(f"Surv(rfstime, status) ~ {terms}", gbsg) for terms in ("age", "age + hormon")]
    setup = """suppressPackageStartupMessages(library(rstpm2))
        small <- stpm2(Surv(rfstime, status) ~ age, gbsg)
        large <- stpm2(Surv(rfstime, status) ~ age + hormon, gbsg)"""
    expected = r_values(setup, {"p": "anova(small, large)[2, 5]"})["p"]
    result = rb.stats.anova(*fits)
    assert result.table.loc["Model 2", "p_value"] == pytest.approx(expected, rel=1e-12)
    assert "Chisq" in rscript(result.export_script(tmp_path).name, cwd=tmp_path)
