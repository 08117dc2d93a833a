from functools import cache

import numpy as np
import pandas as pd

from rbridge import survey
from rbridge.survey import Design
from tests.arguments import Argument, Matrix
from tests.support import dataset, r_values

SETUP = """
suppressPackageStartupMessages(library(survey))
data(api)
x <- transform(apistrat, row = 1:200, pair = 0:199 %/% 2, chance = 1 / pw, all = 6194)
x <- transform(x, gap = ifelse(row %% 9 == 0, NA, ell), half = pair %/% 5, turn = row %% 2)
design <- svydesign(~1, strata = ~stype, weights = ~pw, data = x)
pairs <- svydesign(~turn, strata = ~half, weights = ~pw, nest = TRUE, data = x)
four <- x$pw * (1 + outer(x$row %% 4, 0:3, "=="))
both <- function(fit) unname(c(coef(fit), unlist(SE(fit))))
limits <- function(fit) c(both(fit), confint(fit))
mean_of <- function(design) both(svymean(~api00, design))
effects <- function(fit) c(both(fit), if (!is.null(attr(fit, "deff"))) deff(fit))
sampled <- function(ids = ~1, ..., lonely = "fail", domain = FALSE, rows = TRUE) {
  before <- options(survey.lonely.psu = lonely, survey.adjust.domain.lonely = domain)
  on.exit(options(before))
  mean_of(svydesign(ids, ..., data = x)[rows, ])
}
margins <- list(
  data.frame(awards = c("No", "Yes"), Freq = c(2000, 4194)),
  data.frame(sch.wide = c("No", "Yes"), Freq = c(1500, 4694))
)
"""
AWARDS = pd.Series({"Yes": 4194, "No": 2000}).rename_axis("awards")
TARGETS = pd.Series({"Yes": 4694, "No": 1500}).rename_axis("sch.wide")
DEFF = {"deff": Argument(True, "deff = TRUE")}
NO_NUMBERS = {"r_args": "R's further arguments only add to the R object."}


@cache
def schools():
    x, row = dataset("survey", "apistrat"), np.arange(1, 201)
    x = x.assign(row=row, pair=(row - 1) // 2, chance=1 / x["pw"], all=6194)
    return x.assign(gap=x["ell"].where(row % 9 != 0), half=x["pair"] // 5, turn=row % 2)


@cache
def design():
    return Design(schools(), strata="stype", weights="pw")


@cache
def pairs():
    return Design(schools(), ids="turn", strata="half", weights="pw", nest=True)


@cache
def model():
    return survey.svyglm("api.stu ~ ell + stype", design(), family="quasipoisson")


@cache
def means():
    return survey.svymean(["api00", "api99"], design())


def both(fit):
    return np.concatenate([fit.coefficients["estimate"], fit.coefficients["std_error"]])


def limits(fit):
    return np.concatenate([both(fit), fit.coefficients["conf_low"], fit.coefficients["conf_high"]])


def mean_of(design):
    return both(survey.svymean("api00", design))


def effects(fit):
    return np.concatenate([both(fit), fit.design_effects.dropna()])


def with_covariances(fit):
    is_known = fit.covariance.notna().all(axis=None)
    return np.concatenate([effects(fit), fit.covariance.to_numpy().ravel("F") if is_known else []])


def outcome(test):
    return [test.statistic, test.p_value]


class SurveyMatrix(Matrix):
    """All share one run of Rscript, since loading survey costs more than their estimates."""

    def in_r(self):
        found = all_in_r().items()
        return {case: value for (owner, case), value in found if owner is self}


@cache
def all_in_r():
    spelt = {
        (one, case): code for one in MATRICES.values() for case, code in one.spelt_in_r().items()
    }
    return r_values(SETUP, spelt)


def matrix(function, numbers, r_numbers, arguments, **further):
    return SurveyMatrix(function, numbers, SETUP, r_numbers, arguments, **further)


def from_replicates(type="other", **given):
    four = schools()[["pw"]].to_numpy() * (1 + (schools()[["row"]].to_numpy() % 4 == np.arange(4)))
    return mean_of(
        Design.from_replicates(schools(), repweights=four, weights="pw", type=type, **given)
    )


def despite_gaps(function, *first, after=(), r):
    """`na_rm`, without which these calls are refused."""
    return matrix(
        function,
        lambda **given: both(function(*first, design(), *after, **given)),
        f"both({function.__name__}({r}<>))",
        {"na_rm": Argument(True, "na.rm = TRUE")},
        refused={(): "na_rm=True"},
    )


def glm_of(**given):
    fit = survey.svyglm("ell ~ api00 + stype + offset(turn)", design(), **given)
    return [*both(fit), fit.stats.deviance]


def quantile_of(**given):
    return limits(survey.svyquantile("api00", design(), [0.3, 0.5], **given))


MATRICES = {
    "Design": matrix(
        Design,
        lambda **given: mean_of(Design(schools(), **given)),
        "sampled(pps = FALSE<>)",
        {
            "ids": Argument("pair", "ids = ~pair"),
            "strata": Argument("half", "strata = ~half"),
            "weights": Argument("pw", "weights = ~pw"),
            "probs": Argument("chance", "probs = ~chance"),
            "fpc": Argument("all", "fpc = ~all"),
        },
        meeting=("ids", "strata", "weights"),
        refused={("probs", "weights"): "not both"},
    ),
    "Design of strata": matrix(
        Design,
        lambda **given: mean_of(
            Design(schools(), ids="turn", strata="half", weights="pw", **given)
        ),
        "sampled(~turn, strata = ~half, weights = ~pw<>)",
        {
            "nest": Argument(True, "nest = TRUE"),
            "r_args": Argument({"check.strata": False}, "check.strata = FALSE"),
        },
        refused={(): "nest=True"},
    ),
    "Design with a lonely PSU": matrix(
        Design,
        lambda **given: mean_of(Design(schools(), strata="~pmin(row, 2)", **given)),
        "sampled(strata = ~pmin(row, 2)<>)",
        {"lonely_psu": Argument("adjust", "lonely = 'adjust'")},
        refused={(): "only one PSU"},
    ),
    "Design with a lonely domain": matrix(
        Design,
        lambda **given: mean_of(
            Design(schools(), strata="half", lonely_psu="average", **given)["row > 9"]
        ),
        "sampled(strata = ~half, lonely = 'average', rows = x$row > 9<>)",
        {"adjust_domain_lonely": Argument(True, "domain = TRUE")},
    ),
    "from_replicates": matrix(
        Design.from_replicates,
        from_replicates,
        "mean_of((function(type = 'other', ...) svrepdesign(type = type, ...))"
        "(data = x, repweights = four, weights = ~pw<>))",
        {
            "type": Argument("BRR", "type = 'BRR'"),
            "combined_weights": Argument(False, "combined.weights = FALSE"),
            "rho": Argument(0.3, "type = 'Fay', rho = 0.3", needs={"type": "Fay"}),
            "scale": Argument(0.5, "scale = 0.5"),
            "rscales": Argument([1, 2, 3, 4], "rscales = 1:4"),
            "mse": Argument(True, "mse = TRUE"),
            "r_args": Argument(
                {"fpc": [0.1, 0.2, 0.3, 0.4], "fpctype": "fraction"},
                "fpc = c(0.1, 0.2, 0.3, 0.4), fpctype = 'fraction'",
            ),
        },
        elsewhere={"repweights": "Always given.", "weights": "Always given."},
    ),
    "from_replicates by Fay": matrix(
        Design.from_replicates,
        lambda **given: from_replicates("Fay", rho=0.3, **given),
        "mean_of(svrepdesign(data = x, repweights = four, weights = ~pw, type = 'Fay', rho = 0.3))",
        {"scale": Argument(0.5, "")},
        refused={("scale",): "ignores scale"},
    ),
    "as_replicates": matrix(
        Design.as_replicates,
        lambda **given: both(survey.svyratio("api00", "ell", pairs().as_replicates(**given))),
        "both(svyratio(~api00, ~ell, as.svrepdesign(pairs<>)))",
        {
            "fay_rho": Argument(0.3, "'Fay', fay.rho = 0.3", needs={"type": "Fay"}),
            "mse": Argument(True, "mse = TRUE"),
            "replicates": Argument(5, ""),
            "r_args": Argument(
                {"fpc": np.full(200, 0.5), "fpctype": "fraction"},
                "fpc = rep(0.5, 200), fpctype = 'fraction'",
            ),
        },
        refused={("replicates",): "Only a bootstrap"},
    ),
    "as_replicates by bootstrap": matrix(
        Design.as_replicates,
        lambda seed=1, **given: mean_of(pairs().as_replicates("bootstrap", seed=seed, **given)),
        "mean_of((function(..., seed = 1) {set.seed(seed); as.svrepdesign(...)})"
        "(pairs, 'bootstrap'<>))",
        {
            "replicates": Argument(5, "replicates = 5"),
            "seed": Argument(2, "seed = 2"),
            "fay_rho": Argument(0.3, ""),
        },
        refused={("fay_rho",): "Only type='Fay'"},
    ),
    "post_stratify": matrix(
        Design.post_stratify,
        lambda **given: mean_of(design()["awards == 'Yes'"].post_stratify(AWARDS, **given)),
        "mean_of(postStratify(subset(design, awards == 'Yes'), ~awards, margins[[1]]<>))",
        {"partial": Argument(True, "partial = TRUE")},
        refused={(): "partial=True"},
    ),
    "rake": matrix(
        Design.rake,
        lambda **given: mean_of(design().rake(AWARDS, TARGETS, **given)),
        "mean_of(rake(design, list(~awards, ~sch.wide), margins, list(verbose = FALSE<>)))",
        {"maxit": Argument(1, "maxit = 1"), "epsilon": Argument(50, "epsilon = 50")},
    ),
    "calibrate": matrix(
        Design.calibrate,
        lambda **given: mean_of(
            design().calibrate("api99", {"api99": 4e6, "(Intercept)": 6194}, **given)
        ),
        "mean_of(calibrate(design, ~api99, c(6194, 4e6)<>))",
        {
            "calfun": Argument("raking", "calfun = 'raking'"),
            "bounds": Argument((0.85, 1.2), "bounds = c(0.85, 1.2)"),
            "r_args": Argument({"variance": [0, 1]}, "variance = c(0, 1)"),
        },
    ),
    "trim_weights": matrix(
        Design.trim_weights,
        lambda **given: mean_of(design().trim_weights(**given)),
        "mean_of(trimWeights(design<>))",
        {
            "lower": Argument(18, "lower = 18"),
            "upper": Argument(35, "upper = 35"),
            "strict": Argument(True, "upper = 31, strict = TRUE", needs={"upper": 31}),
        },
    ),
    **{
        function.__name__: matrix(
            function,
            lambda function=function, **given: effects(function("ell", design(), **given)),
            f"effects({function.__name__}(~ell, design<>))",
            DEFF,
            elsewhere=NO_NUMBERS,
        )
        for function in (survey.svymean, survey.svytotal)
    },
    "svymean with gaps": despite_gaps(survey.svymean, "gap", r="~gap, design"),
    "svytotal with gaps": despite_gaps(survey.svytotal, "gap", r="~gap, design"),
    "svyratio with gaps": despite_gaps(survey.svyratio, "api00", "gap", r="~api00, ~gap, design"),
    "svyquantile with gaps": despite_gaps(
        survey.svyquantile, "gap", after=(0.5,), r="~gap, design, 0.5"
    ),
    "svyciprop with gaps": despite_gaps(survey.svyciprop, "~I(gap > 9)", r="~I(gap > 9), design"),
    "svyby with gaps": despite_gaps(
        survey.svyby, "gap", "awards", after=("svymean",), r="~gap, ~awards, design, svymean"
    ),
    "svyvar": matrix(
        survey.svyvar,
        lambda **given: both(survey.svyvar("gap", design(), **given)),
        "both(svyvar(~gap, design<>))",
        {"na_rm": Argument(True, "na.rm = TRUE")},
        refused={(): "na_rm=True"},
        elsewhere=NO_NUMBERS,
    ),
    "svyratio": matrix(
        survey.svyratio,
        lambda **given: with_covariances(
            survey.svyratio(["api00", "ell"], ["api99", "meals"], design(), **given)
        ),
        "fit <- svyratio(~api00 + ell, ~api99 + meals, design<>)\n"
        "c(both(fit), attr(fit, 'deff'), fit$vcov)",
        {
            **DEFF,
            "covmat": Argument(True, "covmat = TRUE"),
            "r_args": Argument({"separate": True}, ""),
        },
        meeting=("deff", "covmat"),
        r_for={
            ("r_args",): "fit <- svyratio(~api00 + ell, ~api99 + meals, design, separate = TRUE)\n"
            "c(sapply(fit$ratios, coef), sapply(fit$ratios, SE))"
        },
        refused={("deff", "r_args"): "Separate ratios", ("covmat", "r_args"): "Separate ratios"},
    ),
    "svyquantile": matrix(
        survey.svyquantile,
        quantile_of,
        "limits(svyquantile(~api00, design, c(0.3, 0.5)<>))",
        {
            "alpha": Argument(0.2, "alpha = 0.2"),
            "interval_type": Argument("score", "interval.type = 'score'"),
            "qrule": Argument("hf7", "qrule = 'hf7'"),
            "df": Argument(3, "df = 3"),
            "r_args": Argument({"ci": False}, ""),
        },
        r_for={("r_args",): "c(coef(svyquantile(~api00, design, c(0.3, 0.5))), rep(NA, 6))"},
    ),
    "svyciprop": matrix(
        survey.svyciprop,
        lambda **given: limits(survey.svyciprop("~I(ell > 9)", design(), **given)),
        "limits(svyciprop(~I(ell > 9), design<>))",
        {
            "method": Argument("beta", "method = 'beta'"),
            "level": Argument(0.8, "level = 0.8"),
            "df": Argument(3, "df = 3"),
        },
        meeting=("method",),
        refused={("df", "method"): "Leave out df"},
    ),
    "svyby": matrix(
        survey.svyby,
        lambda **given: with_covariances(
            survey.svyby(["api00", "ell"], "awards", design(), **given)
        ),
        "fit <- (function(FUN = svymean, ...) svyby(~api00 + ell, ~awards, design, FUN, ...))"
        "(verbose = FALSE<>)\n"
        "c(both(fit), if (attr(fit, 'svyby')$deffs) unlist(deff(fit)), attr(fit, 'var'))",
        {
            **DEFF,
            "covmat": Argument(True, "covmat = TRUE"),
            "quantiles": Argument(
                0.3, "svyquantile, quantiles = 0.3", needs={"fun": "svyquantile"}
            ),
            "denominator": Argument(
                "api99", "svyratio, denominator = ~api99", needs={"fun": "svyratio"}
            ),
            "r_args": Argument(
                {"qrule": "hf7"},
                "svyquantile, quantiles = 0.3, qrule = 'hf7'",
                needs={"fun": "svyquantile", "quantiles": 0.3},
            ),
        },
        meeting=("deff",),
        refused={
            ("deff", "denominator"): "one ratio at a time",
            ("deff", "quantiles"): "Leave out deff",
            ("deff", "r_args"): "Leave out deff",
        },
    ),
    "svytable": matrix(
        survey.svytable,
        lambda **given: survey.svytable("awards", design(), **given).table,
        "as.vector(svytable(~awards, design<>))",
        {
            "ntotal": Argument(100, "Ntotal = 100"),
            "r_args": Argument({"round": True}, "round = TRUE"),
        },
        meeting=("ntotal",),
    ),
    "svychisq": matrix(
        survey.svychisq,
        lambda **given: outcome(survey.svychisq(["awards", "stype"], design(), **given)),
        "unlist(svychisq(~awards + stype, design<>)[c('statistic', 'p.value')])",
        {"statistic": Argument("adjWald", "statistic = 'adjWald'")},
    ),
    "svyranktest": matrix(
        survey.svyranktest,
        lambda **given: outcome(survey.svyranktest("ell ~ awards", design(), **given)),
        "unlist(svyranktest(ell ~ awards, design<>)[c('statistic', 'p.value')])",
        {"test": Argument("median", "test = 'median'")},
    ),
    "svyglm": matrix(
        survey.svyglm,
        glm_of,
        "fit <- svyglm(ell ~ api00 + stype + offset(turn), design<>); c(both(fit), fit$deviance)",
        {
            "family": Argument("quasipoisson", "family = quasipoisson"),
            "weights": Argument("row", "weights = row"),
            "offset": Argument("chance", "offset = chance"),
            "rescale": Argument(False, "rescale = FALSE"),
            "r_args": Argument(
                {"contrasts": {"stype": "contr.sum"}}, "contrasts = list(stype = 'contr.sum')"
            ),
        },
        meeting=("weights", "offset"),
    ),
    "svycoxph": matrix(
        survey.svycoxph,
        lambda **given: both(
            survey.svycoxph("Surv(meals, turn) ~ ell + strata(awards)", design(), **given)
        ),
        "both(svycoxph(Surv(meals, turn) ~ ell + strata(awards), design<>))",
        {
            "ties": Argument("breslow", "method = 'breslow'"),
            "r_args": Argument({"weights": "row"}, "weights = row"),
        },
        meeting=("ties",),
    ),
    "SurveyGlm.predict": matrix(
        survey.SurveyGlm.predict,
        lambda **given: model().predict(schools().head(), **given),
        "as.vector(predict(svyglm(api.stu ~ ell + stype, design, family = quasipoisson), "
        "head(x, 5)<>))",
        {"type": Argument("response", "type = 'response'")},
    ),
    "SurveyGlm.predict_interval": matrix(
        survey.SurveyGlm.predict_interval,
        lambda **given: model().predict_interval(schools().head(), **given)["conf_high"],
        "(function(fit, type = 'link', level = 0.95) {\n"
        "  link <- predict(fit, head(x, 5))\n"
        "  high <- as.vector(link) + qt((1 + level) / 2, fit$df.residual) * as.vector(SE(link))\n"
        "  if (type == 'link') high else exp(high)\n"
        "})(svyglm(api.stu ~ ell + stype, design, family = quasipoisson)<>)",
        {"type": Argument("response", "type = 'response'"), "level": Argument(0.8, "level = 0.8")},
        meeting=("type",),
    ),
    "SurveyGlm.confint": matrix(
        survey.SurveyGlm.confint,
        lambda **given: model().confint(**given),
        "confint(svyglm(api.stu ~ ell + stype, design, family = quasipoisson)<>)",
        {"level": Argument(0.8, "level = 0.8"), "df": Argument(3, "ddf = 3")},
    ),
    "SurveyGlm.test_terms": matrix(
        survey.SurveyGlm.test_terms,
        lambda **given: model().test_terms("stype", **given)["p_value"],
        "c(regTermTest(svyglm(api.stu ~ ell + stype, design, family = quasipoisson), ~stype<>)$p)",
        {"method": Argument("WorkingWald", "method = 'WorkingWald'")},
    ),
    "SurveyEstimate.confint": matrix(
        survey.SurveyEstimate.confint,
        lambda **given: means().confint(**given),
        "confint(svymean(~api00 + api99, design)<>)",
        {"level": Argument(0.8, "level = 0.8"), "df": Argument(3, "df = 3")},
    ),
    "SurveyEstimate.contrast": matrix(
        survey.SurveyEstimate.contrast,
        lambda **given: means().contrast({"gain": "api00 - api99"}, **given)["conf_high"],
        "confint(svycontrast(svymean(~api00 + api99, design), quote(api00 - api99))<>)[, 2]",
        {"df": Argument(3, "df = 3")},
    ),
}
