"""R code, `r_args` and rarer options of the survey functions, each beside plain R."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rbridge as rb
from rbridge import RCode, survey
from rbridge.survey import Design, svyby, svyciprop, svycoxph, svyglm, svymean, svyratio
from tests.support import assert_same_bits, dataset, r_values, rscript

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")

SETUP = """
suppressPackageStartupMessages(library(survey))
library(splines)
data(api)
x <- transform(apistrat, g = as.character(stype), won = as.character(awards), row = 1:200)
x$gap <- ifelse(x$row %% 2 == 0, NA, x$ell)
x$band <- ifelse(x$g == "E", 0, 2) + (x$api00 > 600)
x$median_ell <- ave(x$ell, x$g, FUN = median)
x$sums <- C(x$stype, sum)
strat <- svydesign(~1, strata = ~g, weights = ~pw, data = x)
cluster <- svydesign(~dnum, weights = ~pw, data = apiclus1)
jack <- as.svrepdesign(cluster)
set.seed(1)
boot <- as.svrepdesign(strat, "bootstrap", replicates = 10)
boot_without_g <- boot[, names(x) != "g"]
post <- postStratify(strat, ~won, data.frame(won = c("No", "Yes"), Freq = c(2000, 4194)))
both <- function(fit) unname(c(coef(fit), unlist(SE(fit))))
"""
COX = "Surv(api00, meals > 20) ~ "
SPLINE = "Hmisc::rcspline.eval(ell, knots=c(5, 15, 30, 50), inclx=TRUE)"
LOOKUP = "I(c(M=1, E=2, H=5)[g])"
COUNTS = pd.Series({"Yes": 4194, "No": 2000}).rename_axis("won")
BY_TYPE = {"(Intercept)": 6194, "stypeM": 1018, "stypeH": 755}


@pytest.fixture(scope="module")
def d():
    x = dataset("survey", "apistrat")
    x = x.assign(g=x["stype"].astype(str), won=x["awards"].astype(str), row=np.arange(1, 201))
    x["gap"] = x["ell"].where(x["row"] % 2 == 1)
    x["band"] = np.where(x["g"] == "E", 0, 2) + (x["api00"] > 600)
    strat = Design(x, strata="g", weights="pw")
    cluster = Design(dataset("survey", "apiclus1"), ids="dnum", weights="pw")
    return SimpleNamespace(
        x=x,
        strat=strat,
        cluster=cluster,
        jack=cluster.as_replicates(),
        boot=strat.as_replicates("bootstrap", replicates=10, seed=1),
        post=strat.post_stratify(COUNTS),
    )


def by_pattern(d):
    columns = {f"rep {i}": d.x["pw"] * (1 + (d.x["row"] % 4 == i)) for i in range(4)}
    given = {"repweights": "^rep [[:digit:]]", "weights": "pw", "type": "bootstrap"}
    return svymean("api00", Design.from_replicates(d.x.assign(**columns), **given))


# Where R is right: our call, and R's.
SAME = {
    "subset with a statistic": (
        lambda d: svymean("api00", d.strat["ell > median(ell) & cname < 'S'"]),
        "svymean(~api00, subset(strat, ell > median(ell) & cname < 'S'))",
    ),
    "text in a design": (
        lambda d: svymean(
            "api00",
            Design(
                d.x,
                ids="~ifelse(is.na(gap), row, 1000 + gap)",
                strata="~I(cname < 'M')",
                weights=f"~I(ave(pw, won, FUN=median) * {LOOKUP})",
                nest=True,
            ),
        ),
        "svymean(~api00, svydesign(~ifelse(is.na(gap), row, 1000 + gap), strata = ~I(cname < 'M'),"
        f" weights = ~I(ave(pw, won, FUN=median) * {LOOKUP}), nest = TRUE, data = x))",
    ),
    "text in a calibration": (
        lambda d: svymean(
            "api00",
            d.strat.calibrate(
                f"~0 + {LOOKUP} + ave(ell, g, FUN=median)",
                {"ave(ell, g, FUN = median)": 9e4, "I(c(M = 1, E = 2, H = 5)[g])": 14000},
            ),
        ),
        f"svymean(~api00, calibrate(strat, ~0 + {LOOKUP} + ave(ell, g, FUN=median), "
        "c(14000, 9e4)))",
    ),
    "digits as post-strata": (
        lambda d: svymean(
            "api00",
            d.strat.assign(won=d.x["won"].map({"No": "01", "Yes": "02"})).post_stratify(
                COUNTS.rename({"No": "01", "Yes": "02"})
            ),
        ),
        "svymean(~api00, post)",
    ),
    "text as variable and in an expression": (
        lambda d: svymean(f"~g + {LOOKUP}", d.strat),
        f"svymean(~g + {LOOKUP}, strat)",
    ),
    "groups from text": (
        lambda d: svyby("api00", "~I(g < 'H') + tolower(won)", d.strat),
        "svyby(~api00, ~I(g < 'H') + tolower(won), strat, svymean)",
    ),
    "a statistic of each group": (
        lambda d: svyby("~ifelse(ell > median(ell), 'hi', 'lo')", "g", d.strat),
        "svyby(~ifelse(ell > median(ell), 'hi', 'lo'), ~g, strat, svymean)",
    ),
    "values missing only outside the groups": (
        lambda d: svyby("gap", "~I(gap > 9)", d.strat),
        "svyby(~gap, ~I(gap > 9), strat, svymean)",
    ),
    "counts": (
        lambda d: svyby("gap", "g", d.strat, "unwtd.count"),
        "svyby(~gap, ~g, strat, unwtd.count)",
    ),
    "variances": (
        lambda d: svyby("api00", "g", d.strat, survey.svyvar),
        "svyby(~api00, ~g, strat, svyvar)",
    ),
    "further variance types": (
        lambda d: svyby("api00", "g", d.strat, deff=True, r_args={"vartype": "cv"}),
        "svyby(~api00, ~g, strat, svymean)",
    ),
    "empty groups": (
        lambda d: svyby("api00", "~g + I(band > 1)", d.strat, r_args={"drop.empty.groups": False}),
        "svyby(~api00, ~g + I(band > 1), strat, svymean, drop.empty.groups = FALSE)",
    ),
    "returned replicates": (
        lambda d: svymean("api00", d.jack, deff=True, r_args={"return.replicates": True}),
        "svymean(~api00, jack)",
    ),
    "returned replicates of a variance": (
        lambda d: survey.svyvar("api00", d.jack, r_args={"return.replicates": True}),
        "svyvar(~api00, jack)",
    ),
    "returned replicates of quantiles": (
        lambda d: survey.svyquantile(
            ["api00", "ell"],
            d.boot,
            [0.3, 0.6],
            interval_type="quantile",
            r_args={"return.replicates": True},
        ),
        "svyquantile(~api00 + ell, boot, c(0.3, 0.6), interval.type = 'quantile', "
        "return.replicates = TRUE)",
    ),
    "calibration within clusters": (
        lambda d: svymean(
            "api00", d.jack.calibrate("stype", BY_TYPE, r_args={"aggregate.index": RCode("~dnum")})
        ),
        "svymean(~api00, calibrate(jack, ~stype, c(6194, 755, 1018), aggregate.index = ~dnum))",
    ),
    "a design's own calibration": (
        lambda d: svymean(
            "api00", Design(d.x, weights="pw", r_args={"calibrate.formula": RCode("~g")})
        ),
        "svymean(~api00, svydesign(~1, weights = ~pw, data = x, calibrate.formula = ~g))",
    ),
    "replicates of a subset": (
        lambda d: svymean("api00", d.cluster["stype == 'H'"].as_replicates()),
        "svymean(~api00, as.svrepdesign(subset(cluster, stype == 'H')))",
    ),
    "replicates of trimmed weights": (
        lambda d: svymean("api00", d.strat.trim_weights(upper=40).as_replicates()),
        "svymean(~api00, as.svrepdesign(trimWeights(strat, upper = 40)))",
    ),
    "replicate weights by pattern": (
        by_pattern,
        "x[paste('rep', 0:3)] <- x$pw * (1 + outer(x$row %% 4, 0:3, '=='))\n"
        "svymean(~api00, svrepdesign(data = x, repweights = '^rep [[:digit:]]', weights = ~pw, "
        "type = 'bootstrap'))",
    ),
    "proportion of a factor": (
        lambda d: svyciprop("won", d.strat),
        "svyciprop(~awards, strat)",
    ),
    "text in a model": (
        lambda d: svyglm(f"api00 ~ won + {LOOKUP} + I(ell * (won < 'O'))", d.strat),
        f"svyglm(api00 ~ won + {LOOKUP} + I(ell * (won < 'O')), strat)",
    ),
    "a model's weights and offset as code": (
        lambda d: svyglm(
            "api00 ~ ell", d.strat, r_args={"weights": RCode(LOOKUP), "offset": RCode("api99")}
        ),
        f"svyglm(api00 ~ ell, strat, weights = {LOOKUP}, offset = api99)",
    ),
    "a model's weights and offset as arrays": (
        lambda d: svyglm("api00 ~ ell", d.post["ell > 5"], weights=d.x["row"], offset=d.x["api99"]),
        "svyglm(api00 ~ ell, subset(post, ell > 5), weights = row, offset = api99)",
    ),
    "a Cox model that copes with missing values": (
        lambda d: svycoxph(COX + "is.na(gap) + ns(api99, 2)", d.post["ell > 5"]),
        f"svycoxph({COX}is.na(gap) + ns(api99, 2), subset(post, ell > 5))",
    ),
}
# Where R is wrong or refuses: our call, and another way to the right numbers in R.
RIGHT = {
    "text in groups": (
        lambda d: svyby(f"~g + {LOOKUP}", "~I(band > 1)", d.strat),
        f"svyby(~stype + z, ~I(band > 1), update(strat, z = {LOOKUP}), svymean)",
    ),
    "levels that differ by group": (
        lambda d: svyby("~factor(band)", "g", d.strat, covmat=True),
        "svyby(~f, ~g, update(strat, f = factor(band)), svymean)",
    ),
    "proportion of a factor by its mean": (
        lambda d: svyciprop("awards", d.strat, method="beta"),
        "svyciprop(~I(awards == 'Yes'), strat, method = 'beta')",
    ),
    "proportion of a factor in groups": (
        lambda d: svyby("won", "~I(won == 'Yes' & ell > 9)", d.strat, "svyciprop"),
        "svyby(~I(won == 'Yes'), ~I(won == 'Yes' & ell > 9), strat, svyciprop)",
    ),
    "settings in a proportion": (
        lambda d: svyciprop("~I(ell > ave(ell, g, FUN=median))", d.strat),
        "svyciprop(~I(ell > median_ell), strat)",
    ),
    "functions in a model": (
        lambda d: svyglm("api00 ~ ave(ell, g, FUN=stats::median):meals + C(g, sum)", d.strat),
        "svyglm(api00 ~ median_ell:meals + sums, strat)",
    ),
    "functions in a Cox model": (
        lambda d: svycoxph(
            COX + "ave(ell, stype, FUN=median) + sapply(ell, function(v) v * pi)", d.boot
        ),
        f"svycoxph({COX}median_ell + I(ell * acos(-1)), boot_without_g)",
    ),
    "a Cox model on replicates with missing values": (
        lambda d: svycoxph(COX + "gap", d.boot),
        f"svycoxph({COX}gap, subset(boot_without_g, !is.na(gap)))",
    ),
    "delayed entry on replicates with missing values": (
        lambda d: svycoxph("Surv(api00 - 99, api00, meals > 20) ~ gap + strata(won)", d.boot),
        "svycoxph(Surv(api00 - 99, api00, meals > 20) ~ gap + strata(won), "
        "subset(boot_without_g, !is.na(gap)))",
    ),
    "a Cox model whose expression is missing": (
        lambda d: svycoxph(COX + "sqrt(ell - 10)", d.post["ell > 5"]),
        f"svycoxph({COX}sqrt(ell - 10), subset(post, ell >= 10))",
    ),
}
SPLINE_COLUMNS = (
    f"s <- {SPLINE.replace('ell', 'x$ell')}; s <- update(strat, a=s[,1], b=s[,2], e=s[,3])"
)
OTHERS = {
    "separate": "sapply(svyratio(~api00, ~api99, strat, separate = TRUE)$ratios, both)",
    "quantiles": "coef(svyquantile(~api00 + ell, strat, c(0.3, 0.6), ci = FALSE))",
    "spline glm": f"{SPLINE_COLUMNS}; f <- svyglm(api00 ~ a + b + e, s)\n"
    "list(confint(f), both(svycontrast(f, quote(e / b))), regTermTest(f, ~a + b + e)$p)",
    "spline cox": f"{SPLINE_COLUMNS}; f <- svycoxph({COX}a + b + e, s)\n"
    "list(confint(f), both(svycontrast(f, quote(e / b))), regTermTest(f, ~a + b + e)$p)",
    "spline means": f"{SPLINE_COLUMNS}; confint(svymean(~a + b + e, s))",
    "hidden term": "regTermTest(svyglm(api00 ~ meals + median_ell, strat), ~median_ell, "
    "method = 'LRT')$p",
    "cox lrt": f"regTermTest(svycoxph({COX}api99 + gap, subset(strat, !is.na(gap))), ~gap, "
    "method = 'LRT')$p",
    "trials": "f <- function(w, data) coef(glm(cbind(ell, 5 * meals) ~ api00, quasibinomial, "
    "cbind(data, w), weights = w / mean(w))); both(withReplicates(boot, f))",
    "ranks": "svyranktest(ordered(band) ~ I(won < 'O'), strat)$p.value",
    "one group": "both(svycontrast(svyby(~api00, ~g, strat, svymean), quote(log(H))))",
    "replicated contrast": "both(svycontrast(svyby(~ell, ~g, boot, svymean, covmat = TRUE, "
    "return.replicates = TRUE), quote(H / M)))",
    "trimmed": "set.seed(1); both(svymean(~api00, as.svrepdesign("
    "trimWeights(strat, lower = 18, upper = 40), 'bootstrap', replicates = 10)))",
    "scale": "boot$scale",
    "replicate weights": "unname(weights(boot, 'analysis'))",
}


@pytest.fixture(scope="module")
def in_r():
    fits = {name: f"both({{{code}}})" for name, (_, code) in (SAME | RIGHT).items()}
    return r_values(SETUP, {name: f"local({{{code}}})" for name, code in (fits | OTHERS).items()})


def both(table):
    return np.concatenate([table["estimate"], table["std_error"]])


@pytest.mark.parametrize("case", SAME)
def test_equals_r(case, d, in_r):
    assert_same_bits(both(SAME[case][0](d).coefficients), in_r[case])


@pytest.mark.parametrize("case", RIGHT)
def test_is_right_where_r_is_not(case, d, in_r):
    np.testing.assert_allclose(both(RIGHT[case][0](d).coefficients), in_r[case], rtol=1e-8)


def test_shares_in_groups_carry_their_own_labels(d):
    shuffled = d.x.sample(frac=1, random_state=1).rename(columns={"band": "a band"})
    design = Design(shuffled, strata="g", weights="pw")
    fit = svyby("~factor(`a band`) + won + I(won < 'O')", ["g", "sch.wide"], design, "svytotal")
    assert len(fit.table) == 6 * 8
    for (g, wide, variable), total in fit.table["estimate"].items():
        rows = shuffled[(shuffled["g"] == g) & (shuffled["sch.wide"] == wide)]
        labels = (
            "factor(a band)" + rows["a band"].astype(str),
            "won" + rows["won"],
            'I(won < "O")' + (rows["won"] < "O").astype(str).str.upper(),
        )
        assert any(variable.startswith(name) for name in ("factor(a band)", "won", "I(won"))
        assert total == pytest.approx(sum(rows["pw"][one == variable].sum() for one in labels))


def test_variances_in_groups_are_those_of_the_subsets(d):
    fit = svyby(["ell", "api00"], "g", d.boot, "svyvar", covmat=True)
    alone = survey.svyvar(["api00", "ell"], d.boot["g == 'H'"])
    assert_same_bits(both(fit.table.loc["H"].loc[["api00", "ell"]]), both(alone.coefficients))
    shared = fit.covariance.loc["H:ell", "H:api00"]
    assert shared == pytest.approx(alone.covariance.loc["ell", "api00"])


def test_separate_ratios(d, in_r):
    fit = svyratio("api00", "api99", d.strat, r_args={"separate": True})
    for stratum in "EHM":
        row = fit.coefficients.loc[f"{stratum}:api00/api99", ["estimate", "std_error"]]
        assert_same_bits(row, in_r["separate"][stratum])
    assert_same_bits(fit.confint(), fit.coefficients[["conf_low", "conf_high"]])


def test_estimates_without_errors(d, in_r):
    variables, shares = ["api00", "ell"], [0.3, 0.6]
    fit = survey.svyquantile(variables, d.strat, shares, r_args={"ci": False})
    assert fit.coefficients["estimate"].to_dict() == in_r["quantiles"].to_dict()
    assert fit.coefficients.drop(columns="estimate").isna().all(axis=None)
    whole, bare = d.strat.assign(all="all"), {"ci": False, "keep.var": False}
    fit = svyby(variables, "all", whole, "svyquantile", quantiles=shares, r_args=bare)
    assert fit.table.loc["all", "estimate"].to_dict() == in_r["quantiles"].to_dict()
    assert fit.table["std_error"].isna().all()


@pytest.mark.parametrize(
    ("function", "left", "case"),
    [(svyglm, "api00 ~ ", "spline glm"), (svycoxph, COX, "spline cox")],
)
def test_terms_that_r_names_alike(function, left, case, d, in_r):
    fit, (limits, ratio, p_value) = function(left + SPLINE, d.strat), in_r[case]
    assert fit.covariance.index.equals(fit.coefficients.index)
    assert_same_bits(fit.coefficients[["conf_low", "conf_high"]], limits)
    if function is svyglm:
        assert_same_bits(fit.confint(), limits)
    second, third = fit.coefficients.index[-2:]
    assert_same_bits(both(fit.contrast({"ratio": f"`{third}` / `{second}`"})), ratio)
    assert_same_bits(fit.test_terms(f"~{SPLINE}")["p_value"], np.ravel(p_value))


def test_means_that_r_names_alike(d, in_r):
    fit = svymean(f"~{SPLINE}", d.strat)
    assert_same_bits(fit.coefficients[["conf_low", "conf_high"]], in_r["spline means"])
    assert_same_bits(fit.confint(), in_r["spline means"])


def test_a_function_as_an_argument_is_shown_as_written(d, in_r):
    term = "ave(ell, g, FUN = median)"
    fit = svyglm(f"api00 ~ meals + {term}", d.strat)
    assert (fit.formula, fit.coefficients.index[-1]) == (f"api00 ~ meals + {term}", term)
    assert_same_bits(fit.test_terms(f"~{term}", method="LRT")["p_value"], in_r["hidden term"])
    np.testing.assert_allclose(fit.predict(d.x), fit.fitted_values)
    assert svyglm("api00 ~ C(g, sum)", d.strat).coefficients.index[-1] == "C(g, sum)2"


@pytest.mark.parametrize(
    "terms",
    ["poly(ell, 2) + scale(meals)", "ns(ell, 3) * g", "poly(gap, 2, raw=T) + C(g, sum)", LOOKUP],
)
def test_a_few_rows_are_predicted_as_they_were_fitted(terms, d):
    fit = svyglm(f"api00 ~ {terms}", d.strat, offset="api99")
    rows = d.x.iloc[::-23]
    np.testing.assert_allclose(fit.predict(rows), fit.fitted_values[rows.index])
    errors = fit.predict_interval(d.x)["std_error"][rows.index]
    np.testing.assert_allclose(fit.predict_interval(rows)["std_error"], errors)


def test_an_adopted_model_predicts_with_its_text_basis_and_offset(d):
    terms = f"{LOOKUP} + poly(ell, 2) + as.numeric(awards)"
    with rb.Workspace() as r:
        r.run(f"{SETUP}fit <- svyglm(api00 ~ {terms}, strat, offset = api99)")
        fit = survey.from_r(r["fit"])
    rows = d.x.astype({"awards": str}).iloc[::-23]
    np.testing.assert_allclose(fit.predict(rows), fit.fitted_values.iloc[::-23])


def test_a_cox_likelihood_ratio_compares_the_same_rows(d, in_r):
    test = svycoxph(COX + "api99 + gap", d.strat).test_terms("gap", method="LRT")
    assert test["p_value"] == pytest.approx(in_r["cox lrt"], rel=1e-6)


def test_replicates_count_each_row_s_trials(d, in_r):
    fit = svyglm("cbind(ell, 5 * meals) ~ api00", d.boot, family="quasibinomial")
    np.testing.assert_allclose(both(fit.coefficients), in_r["trials"], rtol=1e-6)


def test_ordered_categories_have_ranks(d, in_r):
    test = survey.svyranktest("ordered(band) ~ I(won < 'O')", d.strat)
    assert_same_bits(test.p_value, in_r["ranks"])


def test_contrasts_of_groups(d, in_r):
    one = svyby("api00", "g", d.strat).contrast({"log": "log(H)"})
    assert_same_bits(both(one), in_r["one group"])
    fit = svyby(["api00", "ell"], "g", d.boot, covmat=True, r_args={"return.replicates": True})
    ratio = fit.contrast({"ratio": "`H:ell` / `M:ell`"})
    np.testing.assert_allclose(both(ratio), in_r["replicated contrast"], rtol=1e-12)


def test_trimming_replicates_equals_replicating_trimmed_weights(d, in_r, tmp_path):
    given = {"repweights": in_r["replicate weights"], "weights": "pw", "type": "bootstrap"}
    combined = Design.from_replicates(d.x, **given, scale=in_r["scale"])
    for design in (d.boot, combined):
        fit = svymean("api00", design.trim_weights(lower=18, upper=40))
        np.testing.assert_allclose(both(fit.coefficients), in_r["trimmed"], rtol=1e-10)
    assert f"{in_r['trimmed'][0]:.2f}" in rscript(fit.export_script(tmp_path), cwd=tmp_path)


UNITS = np.repeat(np.arange(40), 5)
CLOSE_IDS = {
    "large doubles": {"ids": 1e17 + 16 * UNITS, "strata": UNITS % 2, "nest": True},
    "close doubles": {"ids": 1 + UNITS * 2.0**-52, "strata": UNITS % 2},
    "large strata": {"ids": UNITS // 2, "strata": 1e17 + 16 * (UNITS % 2), "nest": True},
    "dots": {
        "ids": np.array([f"{unit // 2}" if unit % 2 else f"b.{unit // 2}" for unit in UNITS]),
        "strata": np.where(UNITS % 2, "a.b", "a"),
        "nest": True,
    },
}


@pytest.mark.parametrize("case", CLOSE_IDS)
def test_units_whose_labels_coincide_stay_apart(case, d):
    plain = svymean("api00", Design(d.x, ids=UNITS, strata=UNITS % 2, weights="pw"))
    fit = svymean("api00", Design(d.x, weights="pw", **CLOSE_IDS[case]))
    np.testing.assert_allclose(both(fit.coefficients), both(plain.coefficients), rtol=1e-12)
    assert fit.stats.df_design == 38


def test_second_stage_units_stay_apart(d):
    def mean(ids):
        design = Design(d.x, ids=ids, fpc=np.tile([20, 9], (200, 1)))
        return both(svymean("api00", design).coefficients)

    plain = mean(np.column_stack([UNITS // 4, UNITS]))
    np.testing.assert_allclose(mean(np.column_stack([UNITS // 4, 1e17 + 16 * UNITS])), plain)
    with pytest.raises(ValueError, match="ids"):
        mean(pl.DataFrame({"first": UNITS // 4 + 0.5, "second": 10**17 + UNITS}))


DOTTED = {"a": np.resize([1, 1.5], 200), "b": np.resize([5.5, 5], 200)}
WRONG = {
    "pool two different groups": lambda d: d.strat.assign(**DOTTED).post_stratify(
        pd.Series({(1, 5.5): 1000, (1.5, 5): 5000}).rename_axis(["a", "b"])
    ),
    "'log.gap.' is missing in 100": lambda d: Design(d.x, weights="~log(gap)"),
    "'gap' is missing in 100": lambda d: d.strat.calibrate("gap", {"(Intercept)": 1, "gap": 1}),
    "also matches 'pw'": lambda d: Design.from_replicates(
        d.x, repweights="^p", weights="pw", type="BRR"
    ),
    "No column's name matches": lambda d: Design.from_replicates(
        d.x, repweights="^rep", weights="pw", type="BRR"
    ),
    "ignores a model's own weights": lambda d: svyglm("api00 ~ ell", d.boot, weights="row"),
    "column named 'g'": lambda d: svyglm("api00 ~ g", d.boot),
    "Separate ratios take no na_rm": lambda d: svyratio(
        "gap", "api99", d.strat, na_rm=True, r_args={"separate": True}
    ),
    "'g' is not": lambda d: svyciprop("g", d.strat),
    "'tolower.g.' is text": lambda d: survey.svyvar("~tolower(g)", d.strat),
    "has no ranks": lambda d: survey.svyranktest("g ~ won", d.strat),
    "Leave out covmat": lambda d: svyby("api00", "g", d.strat, "svyvar", covmat=True),
    "design.subset": lambda d: svyglm("api00 ~ ell", d.strat, r_args={"subset": RCode("ell > 9")}),
    "Leave out drop.empty.groups": lambda d: svyby(
        ["api00", "ell"],
        "~g + I(band < 2)",
        d.strat,
        covmat=True,
        r_args={"drop.empty.groups": False},
    ),
}


@pytest.mark.parametrize("cause", WRONG)
def test_wrong_input_names_its_cause(cause, d):
    with pytest.raises(ValueError, match=cause):
        WRONG[cause](d)
