"""Work that is valid is not refused."""

import datetime as dt
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import rbridge as rb
from rbridge.validation import compare
from tests.support import assert_same_bits, dataset, need_packages, r_values, rscript

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")


def test_weibull_fits_pool():
    lung = dataset("survival", "lung")
    fits = [rb.survival.survreg("Surv(time, status) ~ age", lung[first:]) for first in (0, 9)]
    expected = (fits[0].coefficients["estimate"] + fits[1].coefficients["estimate"]) / 2
    np.testing.assert_allclose(rb.pool(fits).coefficients["estimate"], expected)


def test_anova_of_mixed_models():
    sleep = dataset("lme4", "sleepstudy")
    formulas = ["Reaction ~ Days + (1 | Subject)", "Reaction ~ Days + (Days | Subject)"]
    table = rb.stats.anova(*(rb.fit("lme4::lmer", one, sleep) for one in formulas)).table
    fits = ", ".join(f"lme4::lmer({one}, lme4::sleepstudy)" for one in formulas)
    expected = r_values(f"a <- anova({fits})", {"test": "unlist(a[2, c('Chisq', 'Pr(>Chisq)')])"})
    assert_same_bits(table.loc["Model 2", ["statistic", "p_value"]], expected["test"])
    with pytest.raises(ValueError, match="same rows"):
        rb.stats.anova(*(rb.fit("lme4::lmer", formulas[0], sleep[i : 170 + i]) for i in (0, 5)))


def test_a_figure_after_one_that_loaded_packages():
    need_packages("emmeans")
    cars = dataset("datasets", "mtcars")
    means = rb.call("emmeans::emmeans", rb.stats.lm("mpg ~ factor(cyl)", cars), "cyl")
    assert rb.call("plot", means, figure=True).png
    assert rb.call("hist", cars["mpg"], figure=True).png


@pytest.mark.parametrize("how", ["ascii = TRUE", "compress = 'zstd'"])
def test_every_form_of_rs_files_is_read_without_trust(how, tmp_path):
    frame = "data.frame(x = c(1.5, NA, -Inf), s = c('a b?\\\\\\\\', 'é\\\\n', NA), e = '', i = 1:3)"
    code = f"d <- {frame}; saveRDS(d, 'd.rds', {how}); saveRDS(d, 'plain.rds')"
    (tmp_path / "make.R").write_text(f"{code}; save(d, file = 'd.RData', {how})")
    rscript("make.R", cwd=tmp_path)
    for read in (rb.read(tmp_path / "d.rds"), rb.read(tmp_path / "d.RData")["d"]):
        pd.testing.assert_frame_equal(read, rb.read(tmp_path / "plain.rds"))


@pytest.mark.parametrize(("zone", "hours"), [("UTC+3", -3), ("GMT-5", 5), ("IST-5:30", 5.5)])
def test_posix_time_zones(zone, hours, tmp_path):
    rscript("-e", f"saveRDS(as.POSIXct('2020-01-01 12:00', '{zone}'), 't.rds')", cwd=tmp_path)
    time = rb.read(tmp_path / "t.rds")
    assert (time.hour, time.utcoffset()) == (12, dt.timedelta(hours=hours))


def test_latex_has_only_commands_that_need_no_package(tmp_path):
    labels = ['I(g == "a")', "Age ≥ 65", "β₁", "µg/m³", "μ ≤ Ω", "x ≠ y ≈ z", "χ²", "Δ BMI", "½"]
    text = rb.table(pd.DataFrame({"estimate": 1.0, "std_error": 1.0}, labels)).to_latex()
    assert text.isascii()
    assert re.search(r"Age \$\\geq\$", text)
    assert "textquotedbl" not in text
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
        (tmp_path / "t.tex").write_text(page % text)
        subprocess.run(["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, check=True)


def test_a_tiny_p_value_is_not_zero():
    assert not compare([0.5, 0.2, 0.3, 1e-12], [0.5, 0.2, 0.3, 0])
    assert not compare([0.5, 0.2, 0.3, 0], [0.5, 0.2, 0.3, 1e-12])
    assert compare([5, -2, 3, 1e-16], [5, -2, 3, 0])


@pytest.mark.parametrize("random", ["1", "Days"])
def test_mixedlm_is_compared_with_lmer(random):
    sleep = dataset("lme4", "sleepstudy")
    fit = rb.fit("lme4::lmer", f"Reaction ~ Days + ({random} | Subject)", sleep)
    port = smf.mixedlm("Reaction ~ Days", sleep, groups="Subject", re_formula=f"~{random}")
    report = compare(fit, port.fit(), "optimizer")
    assert report.passed and report.n_compared == {"1": 4, "Days": 6}[random]
    assert not compare(fit, port.fit(reml=False), "optimizer")


def test_mnlogit_is_compared_with_multinom():
    births = dataset("MASS", "birthwt")
    fit = rb.fit("nnet::multinom", "factor(race) ~ age + smoke", births, trace=False, reltol=1e-14)
    report = compare(fit, smf.mnlogit("race ~ age + smoke", births).fit(disp=False), "optimizer")
    assert report.passed and report.n_compared == 12
    assert not compare(fit, smf.mnlogit("race ~ age + smoke", births[9:]).fit(disp=False), 1e-3)


def test_lifelines_weibull_is_compared_with_survreg():
    # These are the shape and the values of lifelines' WeibullAFTFitter.
    terms = [
        ("lambda_", "age"),
        ("lambda_", "sex"),
        ("lambda_", "Intercept"),
        ("rho_", "Intercept"),
    ]
    rows = [[-0.012257, 0.006957], [0.382085, 0.127477], [6.274853, 0.481367], [0.282295, 0.061883]]
    table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(terms), ["coef", "se(coef)"])
    fit = rb.survival.survreg("Surv(time, status) ~ age + sex", dataset("survival", "lung"))
    report = compare(fit, SimpleNamespace(params_=table["coef"], summary=table), "optimizer")
    assert report.passed and report.n_compared == 8


def test_curves_are_compared_with_survfit():
    lung = dataset("survival", "lung")

    def curve(rows):
        return sm.SurvfuncRight(rows["time"], rows["status"] - 1)

    whole = rb.survival.survfit("Surv(time, status) ~ 1", lung)
    steps = pd.DataFrame({"KM_estimate": curve(lung).surv_prob}, curve(lung).surv_times)
    assert compare(whole, curve(lung))
    assert compare(whole, SimpleNamespace(survival_function_=steps))
    assert not compare(whole, curve(lung[1:]))
    by_sex = rb.survival.survfit("Surv(time, status) ~ sex", lung)
    assert compare(by_sex, {sex: curve(rows) for sex, rows in lung.groupby("sex")})
    assert not compare(by_sex, {3 - sex: curve(rows) for sex, rows in lung.groupby("sex")})


def test_one_penalty_and_scaled_pipelines_are_compared():
    cars = dataset("datasets", "mtcars")
    x, y = cars[["wt", "hp"]], cars["mpg"]
    lasso = rb.glmnet.glmnet(x, y, lambda_=0.5, thresh=1e-14)
    port = make_pipeline(StandardScaler(), Lasso(0.5, tol=1e-12)).fit(x, y)
    report = compare(lasso, port, "optimizer")
    assert report.passed and "taken back to their units" in str(report)
    some = make_column_transformer((MinMaxScaler(), ["hp"]), remainder="passthrough")
    line = rb.stats.lm("mpg ~ wt + hp", cars)
    assert compare(line, make_pipeline(some, LinearRegression()).fit(x, y))
