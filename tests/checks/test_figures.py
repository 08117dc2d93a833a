"""Tables, counts and standard errors are R's own, or are said to be unknown."""

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from tests.support import dataset, need_packages, r_values

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")

PANEL = "data(Grunfeld, package = 'plm'); "
# The code of a model, and then of its estimates and standard errors.
TABLES = {
    "segmented": (
        "segmented::segmented(lm(Ozone ~ Temp, airquality))",
        "rbind(summary(m)$Ttable[, 1:2], m$psi[, 2:3])",
    ),
    "timereg": (
        "library(timereg); data(sTRACE); "
        "aalen(Surv(time, status == 9) ~ const(age) + const(sex) + chf, sTRACE, n.sim = 0)",
        "cbind(m$gamma, sqrt(diag(m$robvar.gamma)))",
    ),
    "lfe": ("lfe::felm(mpg ~ wt + hp | gear | 0 | cyl, mtcars)", "cbind(m$beta, m$cse)"),
    "gamlss": (
        "library(gamlss); gamlss(mpg ~ wt, ~ hp, data = mtcars, trace = FALSE)",
        "summary(m)[, 1:2]",
    ),
    "rms": (
        "rms::psm(survival::Surv(time, status) ~ age + sex, survival::lung)",
        "cbind(c(coef(m), log(m$scale)), sqrt(diag(m$var)))",
    ),
    "MASS": (
        "MASS::polr(factor(gear) ~ wt + I(2 * wt) + hp, mtcars)",
        "coef(summary(MASS::polr(factor(gear) ~ wt + hp, mtcars)))[, 1:2]",
    ),
    "lavaan": (
        "lavaan::cfa('visual =~ x1 + x2 + x3', lavaan::HolzingerSwineford1939)",
        "as.matrix(lavaan::parameterEstimates(m)[c('est', 'se')])",
    ),
    "plm": (PANEL + "plm::plm(inv ~ value, Grunfeld, model = 'fd')", "coef(summary(m))[, 1:2]"),
    "mlogit": (
        "library(mlogit); data(Fishing); "
        "mlogit(mode ~ price, dfidx::dfidx(Fishing, varying = 2:9, choice = 'mode'))",
        "coef(summary(m))[, 1:2]",
    ),
    "gam": ("gam::gam(mpg ~ wt + hp, data = mtcars)", "cbind(coef(m), sqrt(diag(vcov(m))))"),
    "lmtest": ("lmtest::coeftest(lm(mpg ~ wt, mtcars), sandwich::vcovHC)", "m[, 1:2]"),
    "meta": (
        "meta::metabin(c(10, 12, 5), c(50, 60, 40), c(15, 20, 9), c(50, 60, 40))",
        "cbind(c(m$TE.common, m$TE.random), c(m$seTE.common, m$seTE.random))",
    ),
    "MCMCglmm": (
        "set.seed(1); MCMCglmm::MCMCglmm(mpg ~ wt, data = mtcars, verbose = FALSE)",
        "cbind(colMeans(m$Sol), NA)",
    ),
    "tmle": (
        "set.seed(1); tmle::tmle(mtcars$mpg, mtcars$am, mtcars[c('hp', 'qsec')], "
        "Qform = Y ~ A + hp, gform = A ~ qsec)",
        "t(sapply(m$estimates[c('EY0', 'EY1', 'ATE', 'ATT', 'ATC')], "
        "function(one) c(one$psi, sqrt(one$var.psi))))",
    ),
    "cmprsk": (
        "cmprsk::crr(mtcars$mpg, mtcars$gear - 3, mtcars['wt'])",
        "cbind(m$coef, sqrt(m$var))",
    ),
}
LABELS = {
    "segmented": ["(Intercept)", "Temp", "U1.Temp", "psi1.Temp"],
    "timereg": ["const(age)", "const(sex)"],
    "gamlss": ["mu_(Intercept)", "mu_wt", "sigma_(Intercept)", "sigma_hp"],
    "rms": ["(Intercept)", "age", "sex", "Log(scale)"],
    "MASS": ["wt", "hp", "3|4", "4|5"],
    "lavaan": [
        *(f"visual=~x{i}" for i in "123"),
        *(f"x{i}~~x{i}" for i in "123"),
        "visual~~visual",
    ],
}
COUNTS = {"plm": 190, "cmprsk": 32, "lavaan": 301, "gamlss": 32}


@pytest.fixture(scope="module")
def r():
    with rb.Workspace() as workspace:
        yield workspace


@pytest.fixture(scope="module")
def births():
    return dataset("MASS", "birthwt")


@pytest.fixture(scope="module")
def in_r():
    need_packages(*TABLES)
    codes = {name: f"m <- {{{model}}}; unname({table})" for name, (model, table) in TABLES.items()}
    return r_values("", codes)


@pytest.mark.parametrize("package", TABLES)
def test_the_table_is_what_r_prints(package, in_r, r):
    fit = rb.from_r(r.eval(TABLES[package][0]))
    table = fit.coefficients
    np.testing.assert_allclose(table[["estimate", "std_error"]], in_r[package], rtol=1e-4)
    assert list(table.index) == LABELS.get(package, list(table.index))
    assert fit.stats.n_obs == COUNTS.get(package, fit.stats.n_obs) != 0
    assert not [note for note in fit.notes if "table" in note]
    assert len(fit.r_summary().splitlines()) > 3


def test_an_analysis_of_variance_has_its_tests(r):
    need_packages("afex")
    r.run("m <- afex::aov_ez('Subject', 'Reaction', lme4::sleepstudy, within = 'Days')")
    expected = r["m"]["anova_table"]
    table = rb.from_r(r["m"]).coefficients
    assert table["p_value"].to_dict() == expected["Pr(>F)"].to_dict()


def test_a_count_is_rs_or_unknown(r):
    need_packages("ranger", "lmtest")
    assert rb.from_r(r.eval("ranger::ranger(mpg ~ wt, mtcars, num.trees = 5)")).stats.n_obs == 32
    fit = rb.from_r(r.eval("MASS::lm.ridge(mpg ~ wt + hp, mtcars)"))
    assert fit.stats.n_obs is None
    assert "n = unknown" in str(fit)


def test_a_table_that_only_the_summary_prints_is_whole(r):
    need_packages("gamlss")
    fit = rb.from_r(r.eval("library(gamlss); gamlssML(mtcars$mpg)"))
    expected = r_values("library(gamlss)", {"se": "sqrt(diag(vcov(gamlssML(mtcars$mpg))))"})["se"]
    np.testing.assert_allclose(fit.coefficients["std_error"], expected, 1e-10)
    assert not fit.notes
    assert "eta.sigma" in fit.r_summary()


def test_limits_come_from_t_however_small_the_p_values():
    rows = pd.DataFrame({"x": range(1, 7)}).eval("y = 3 + 2 * x")
    rows["y"] += np.array([1, -1, 2, 0, -2, 1]) * 1e-7
    table = rb.fit("lm", "y ~ x", rows).coefficients
    multiple = (table["conf_high"] - table["estimate"]) / table["std_error"]
    assert list(multiple.round(3)) == [2.776, 2.776]


def test_a_publication_table_leaves_theta_alone_and_shows_smooths(births):
    need_packages("fixest")
    counts = rb.fit("fixest::fenegbin", "Days ~ Eth", dataset("MASS", "quine"))
    shown = rb.table(counts, exponentiate=True, digits=3).frame.iloc[:, 0]
    assert shown[".theta (not exponentiated)"] == "1.157"
    for fit in (rb.mgcv.gam("bwt ~ s(age)", births), rb.fit("mgcv::gam", "bwt ~ s(age)", births)):
        assert rb.table(fit).frame.loc["s(age)"].iloc[0].startswith("edf ")


def error_of(effects):
    return effects.coefficients["std_error"].item()


@pytest.mark.parametrize("unit", ["datetime", 1e-9, 1e9])
def test_an_effects_error_does_not_depend_on_a_unit(unit, births):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(births["lwt"], "D")
    rows = births.assign(when=days if unit == "datetime" else births["lwt"] * unit)
    fit = rb.stats.glm("low ~ smoke + when", rows, family="binomial")
    assert round(error_of(rb.effects.comparisons(fit, "smoke", by=True)), 4) == 0.0693


def test_a_gams_robust_errors(births):
    fit = rb.mgcv.gam("bwt ~ smoke + age", births)
    assert round(error_of(rb.effects.comparisons(fit, "smoke", by=True, vcov="HC1")), 2) == 104.19


def test_clusters_that_the_formula_does_not_name(r, tmp_path):
    teeth = dataset("nlme", "Orthodont").sample(frac=1, random_state=1)
    clustered = {"by": True, "vcov": rb.RCode("~ Subject")}
    fit = rb.stats.lm("distance ~ age + Sex", teeth)
    fit.save(tmp_path / "fit")
    loaded = rb.load(tmp_path / "fit", trusted=True)
    adopted = rb.from_r(r.eval("d <- nlme::Orthodont; lm(distance ~ age + Sex, d)"))
    for one, data in ((fit, None), (adopted, None), (loaded, teeth[::-1])):
        assert round(error_of(rb.effects.comparisons(one, "Sex", data, **clustered)), 3) == 0.771
    with pytest.raises(ValueError, match="vcov names 'Subject'"):
        rb.effects.comparisons(loaded, "Sex", **clustered)
    teeth["distance"] = teeth["distance"].to_numpy()[::-1]
    with pytest.raises(ValueError, match="no longer holds the fitted rows"):
        rb.effects.comparisons(fit, "Sex", **clustered)


@pytest.mark.parametrize(
    ("function", "formula", "arguments"),
    [("nlme::gls", "bwt ~ age", {}), ("glmmTMB::glmmTMB", "bwt ~ age + (1 | race)", {})],
)
def test_a_covariance_that_cannot_be_applied_is_an_error(function, formula, arguments, births):
    with pytest.raises(ValueError, match="cannot be applied"):
        rb.effects.slopes(rb.fit(function, formula, births, **arguments), "age", vcov="HC3")


def test_effects_have_the_errors_of_the_table(births):
    need_packages("fixest")
    fit = rb.fit("fixest::feols", "bwt ~ age", births, summary_args={"vcov": "hetero"})
    code = "sqrt(sandwich::vcovHC(lm(bwt ~ age, MASS::birthwt), 'HC1')[2, 2])"
    expected = r_values("", {"error": code})["error"]
    assert error_of(rb.effects.comparisons(fit, "age", by=True)) == pytest.approx(
        expected, rel=1e-4
    )


def test_states_have_the_hazards_of_cause_specific_models():
    rows = dataset("survival", "mgus2")
    rows["time"] = rows["ptime"].where(rows["pstat"] == 1, rows["futime"])
    rows["event"] = np.select([rows["pstat"] == 1, rows["death"] == 1], ["pcm", "death"], "no")
    fit = rb.survival.coxph("Surv(time, event) ~ age + sex", rows, censored="no", ties="efron")
    found = fit.state_probabilities(pd.DataFrame({"age": [80], "sex": ["M"]}), times=[120])
    expected = r_values(
        """library(survival); d <- transform(mgus2, time = ifelse(pstat, ptime, futime))
        hazard <- function(event) {
          fit <- coxph(Surv(time, event) ~ age + sex, cbind(d, event), model = TRUE)
          summary(survfit(fit, data.frame(age = 80, sex = 'M')), 120)$cumhaz
        }""",
        {"free": "exp(-hazard(d$pstat == 1) - hazard(d$pstat == 0 & d$death == 1))"},
    )
    assert found.to_numpy().ravel()[0] == pytest.approx(expected["free"], rel=1e-6)


def test_clusters_may_come_in_any_order(r):
    need_packages("gee")
    ohio = dataset("geepack", "ohio")
    settings = {"id": "id", "family": "binomial", "corstr": "exchangeable"}
    for function in ("gee::gee", "geepack::geeglm"):
        fits = [
            rb.fit(function, "resp ~ age + smoke", rows, **settings)
            for rows in (ohio, ohio.sort_values("age", kind="stable"))
        ]
        assert round(fits[1].coefficients.loc["smoke", "std_error"], 3) == 0.178
        np.testing.assert_allclose(fits[1].residuals.sort_index(), fits[0].residuals)
    with pytest.raises(ValueError, match="Sort the rows by id"):
        rb.from_r(r.eval("gee::gee(resp ~ age, id, geepack::ohio[order(geepack::ohio$age), ])"))


def test_a_matched_model_has_log_odds_ratios_and_no_risks():
    fit = rb.survival.clogit("case ~ spontaneous + strata(stratum)", dataset("datasets", "infert"))
    change = rb.effects.comparisons(fit, "spontaneous", by=True).coefficients["estimate"].item()
    assert change == pytest.approx(fit.coefficients["estimate"].item())
    with pytest.raises(ValueError, match="no risk to predict"):
        rb.effects.predictions(fit, by=True)


def test_a_package_computes_as_it_does_once_attached():
    """plm then takes other algorithms, and this fit is ill-conditioned enough to show it."""
    need_packages("plm")
    formula = "log(gsp) ~ log(pcap) + log(pc) + log(emp) + unemp"
    setup = "suppressMessages(library(plm)); data(Produc)"
    expected = r_values(setup, {"b": f"coef(pcce({formula}, Produc))"})["b"]
    fit = rb.fit("plm::pcce", formula, dataset("plm", "Produc"))
    np.testing.assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-12)


def test_values_that_fit_no_rows_are_noted():
    with rb.Workspace() as r:
        fit = rb.from_r(r.eval("MASS::loglm(~ 1 + 2 + 3, HairEyeColor, fitted = TRUE)"))
    assert "R's fitted values and residuals match no rows, and are NaN." in fit.notes
