from functools import cache

import numpy as np

import rbridge as rb
from tests.arguments import Argument, Matrix
from tests.support import dataset

SETUP = """
library(glmnet)
d <- survival::veteran
x <- as.matrix(d[c("karno", "age", "diagtime", "prior")])
times <- survival::Surv(d$time, d$status)
w <- 1 + d$age %% 3
o <- d$trt / 4
fold <- 1 + seq_len(nrow(d)) %% 3
path <- function(y, family, ..., strata = NULL, nlambda = 4, sparse = FALSE, control = NULL) {
  on.exit(glmnet.control(factory = TRUE))
  do.call(glmnet.control, as.list(control))
  if (!is.null(strata)) y <- stratifySurv(y, strata)
  if (sparse) x <- as(x, "CsparseMatrix")
  fit <- do.call(glmnet, list(x, y, family, nlambda = nlambda, ...))
  c(fit$lambda, fit$dev.ratio)
}
chosen <- function(..., seed = 1, nfolds = 3) {
  set.seed(seed)
  fit <- do.call(cv.glmnet, list(x, d$time, nfolds = nfolds, nlambda = 4, ...))
  parts <- if (is.null(fit$relaxed)) list(fit) else fit$relaxed$statlist
  kept <- if (is.matrix(fit$fit.preval)) t(fit$fit.preval)
  unname(unlist(c(lapply(parts, `[[`, "cvm"), lapply(parts, `[[`, "cvsd"), kept)))
}
"""
VETERANS = dataset("survival", "veteran")
X = VETERANS[["karno", "age", "diagtime", "prior"]]
TIMES = VETERANS[["time", "status"]]
WEIGHTS, OFFSET = 1 + VETERANS["age"] % 3, VETERANS["trt"] / 4
PER_ROW = {"weights": Argument(WEIGHTS, "weights = w"), "offset": Argument(OFFSET, "offset = o")}
STRATA = {
    "strata": Argument(VETERANS["celltype"], "strata = match(d$celltype, unique(d$celltype))")
}
PENALTY = {
    "alpha": Argument(0.5, "alpha = 0.5"),
    "lambda_": Argument([0.2, 0.02], "lambda = c(0.2, 0.02)"),
    "standardize": Argument(False, "standardize = FALSE"),
    "penalty_factor": Argument({"karno": 3}, "penalty.factor = c(3, 1, 1, 1)"),
    "exclude": Argument(["karno"], "exclude = 1"),
    "lower_limits": Argument(-1e-3, "lower.limits = -1e-3"),
    "upper_limits": Argument(1e-4, "upper.limits = 1e-4"),
    "dfmax": Argument(1, "dfmax = 1, nlambda = 12", {"nlambda": 12}),
    "pmax": Argument(1, "pmax = 1"),
}
INTERCEPT = {"intercept": Argument(False, "intercept = FALSE")}
GROUPED = {"type_multinomial": Argument("grouped", "type.multinomial = 'grouped'")}
TASKS = dict.fromkeys(("n_jobs", "executor", "checkpoint"), "It changes no bit, by design.")


def path(y, family):
    def numbers(**given):
        length = {} if "lambda_" in given else {"nlambda": 4}
        fit = rb.glmnet.glmnet(X, y, family=family, **length | given)
        return fit.path[["lambda", "dev_ratio"]].T

    return numbers


def chosen(**given):
    folds = {} if "foldid" in given else {"nfolds": 3}
    fit = rb.glmnet.cv_glmnet(X, VETERANS["time"], **{"nlambda": 4, "seed": 1} | folds | given)
    kept = [] if fit.prevalidated is None else np.ravel(fit.prevalidated)
    return np.r_[fit.cv["cvm"], fit.cv["cvsd"], kept]


def refusing(words, *names, beside=()):
    pairs = (tuple(sorted((name, other))) for name in names for other in beside)
    return dict.fromkeys([*((name,) for name in names), *pairs], words)


@cache
def cox(relax):
    options = {"family": "cox", "nlambda": 4, "relax": relax}
    return rb.glmnet.glmnet(X, TIMES, weights=WEIGHTS, offset=OFFSET, **options)


def asking(method, *more):
    def numbers(offset=OFFSET, **given):
        return method(cox("exact" not in given), X, *more, s=0.05, offset=offset, **given)

    return numbers


COX = (
    SETUP
    + """
plain <- glmnet(x, times, "cox", weights = w, offset = o, nlambda = 4)
fit <- glmnet(x, times, "cox", weights = w, offset = o, nlambda = 4, relax = TRUE)
ask <- function(fun, ..., newoffset = o, gamma = 1, exact = FALSE) {
  if (!exact) return(fun(fit, newx = x, s = 0.05, newoffset = newoffset, gamma = gamma, ...))
  fun(plain, x, s = 0.05, newoffset = newoffset, exact = TRUE, x = x, y = times, weights = w,
      offset = o, ...)
}
curves <- function(fit, gamma, at = unique(sort(d$time[d$status == 1])), ...) {
  blend <- glmnet:::blend.relaxed(fit, gamma)
  all <- survival::survfit(blend, x = x, y = times, weights = w, offset = o, ...)
  c(summary(all, times = at, extend = TRUE)$surv)
}
"""
)
ASKED = {
    "offset": Argument(VETERANS["status"], "newoffset = d$status"),
    "gamma": Argument(0.5, "gamma = 0.5"),
}
NEW_STRATA = {"strata": Argument(VETERANS["trt"], "")}
MATRICES = {
    "glmnet poisson": Matrix(
        rb.glmnet.glmnet,
        path(VETERANS["time"], "poisson"),
        SETUP,
        "path(d$time, 'poisson'<>)",
        {
            **PER_ROW,
            **PENALTY,
            **INTERCEPT,
            **GROUPED,
            **STRATA,
            "lower_limits": Argument(-1e-5, "lower.limits = -1e-5"),
            "nlambda": Argument(6, "nlambda = 6"),
            "lambda_min_ratio": Argument(0.1, "lambda.min.ratio = 0.1"),
            "thresh": Argument(0.01, "thresh = 0.01"),
            "maxit": Argument(9, "maxit = 9"),
            "sparse": Argument(True, "sparse = TRUE"),
            "control": Argument({"eps": 0.1}, "control = list(eps = 0.1)"),
        },
        meeting=tuple(PER_ROW),
        refused=refusing("only for family", "type_multinomial", "strata", beside=PER_ROW),
        elsewhere={
            "family": "Each matrix has its own.",
            "relax": "The path stays the same. The matrices of predictions blend it.",
            "coding": "It is for categorical columns, as in test_glmnet_inputs.py.",
            "var_names": "It only labels the terms.",
            "seed": "The fit draws no random numbers.",
        },
    ),
    "glmnet cox": Matrix(
        rb.glmnet.glmnet,
        path(TIMES, "cox"),
        SETUP,
        "path(times, 'cox'<>)",
        {**PER_ROW, **PENALTY, "intercept": Argument(True, "")},
        refused=refusing("no intercept", "intercept"),
    ),
    "glmnet cox with strata": Matrix(
        rb.glmnet.glmnet,
        lambda **given: path(TIMES, "cox")(lambda_=[0.01], **given),
        SETUP,
        "path(times, 'cox', lambda = 0.01<>)",
        {
            **PER_ROW,
            **STRATA,
            **{name: PENALTY[name] for name in ("alpha", "exclude", "standardize")},
            "pmax": Argument(1, "pmax = 1", {"sparse": True}),
        },
        meeting=("strata",),
        refused=refusing("ignores pmax", "pmax", beside=STRATA),
    ),
    "glmnet with a family object": Matrix(
        rb.glmnet.glmnet,
        path(VETERANS["time"], "Gamma(link='log')"),
        SETUP,
        "path(d$time, Gamma(link = 'log')<>)",
        {**PER_ROW, **PENALTY, **INTERCEPT},
        refused=refusing("glmnet ignores", "dfmax", "pmax"),
    ),
    "glmnet multinomial": Matrix(
        rb.glmnet.glmnet,
        path(VETERANS["celltype"], "multinomial"),
        SETUP,
        "path(d$celltype, 'multinomial'<>)",
        {
            **GROUPED,
            "weights": PER_ROW["weights"],
            "offset": Argument(np.outer(OFFSET, range(4)), "offset = outer(o, 0:3)"),
            "r_args": Argument({"thresh": 0.01}, "thresh = 0.01"),
        },
        meeting=tuple(PER_ROW),
    ),
    "cv_glmnet": Matrix(
        rb.glmnet.cv_glmnet,
        chosen,
        SETUP,
        "chosen(family = 'gaussian'<>)",
        {
            **PER_ROW,
            "type_measure": Argument("mae", "type.measure = 'mae'"),
            "nfolds": Argument(4, "nfolds = 4"),
            "foldid": Argument(np.arange(1, len(X) + 1) % 3, "foldid = fold"),
            "alignment": Argument("fraction", "alignment = 'fraction'"),
            "grouped": Argument(False, "grouped = FALSE"),
            "keep": Argument(True, "keep = TRUE"),
            "gamma": Argument([0.3, 1], "relax = TRUE, gamma = c(0.3, 1)", {"relax": True}),
            "r_args": Argument({"alpha": 0.5}, "alpha = 0.5"),
            "seed": Argument(2, "seed = 2"),
        },
        meeting=tuple(PER_ROW),
        elsewhere=TASKS,
    ),
    "Glmnet.predict": Matrix(
        rb.glmnet.Glmnet.predict,
        asking(rb.glmnet.Glmnet.predict),
        COX,
        "c(ask(predict<>))",
        {
            **ASKED,
            "type": Argument("response", "type = 'response'"),
            "exact": Argument(True, "exact = TRUE"),
        },
        meeting=("offset",),
    ),
    "Glmnet.assess": Matrix(
        rb.glmnet.Glmnet.assess,
        asking(rb.glmnet.Glmnet.assess, TIMES),
        COX,
        "unname(unlist(ask(assess.glmnet, newy = times<>)))",
        {**ASKED, **NEW_STRATA, "weights": PER_ROW["weights"]},
        meeting=("offset",),
        refused=refusing("without strata", "strata", beside=["offset"]),
    ),
    "Glmnet.predict_survival": Matrix(
        rb.glmnet.Glmnet.predict_survival,
        asking(rb.glmnet.Glmnet.predict_survival),
        COX,
        "ask(curves<>)",
        {**ASKED, **NEW_STRATA, "times": Argument([30, 90], "at = c(30, 90)")},
        meeting=("offset",),
        refused=refusing("without strata", "strata", beside=["offset"]),
    ),
}
