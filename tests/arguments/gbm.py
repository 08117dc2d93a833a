from functools import cache

import numpy as np

import rbridge as rb
from tests.arguments import Argument, Matrix
from tests.support import dataset

SETUP = """
library(gbm)
d <- survival::gbsg[seq(1, 686, by = 3), ]
x <- d[c("age", "nodes", "pgr")]
boost <- function(formula, ..., seed = 1, n.trees = 100) {
  set.seed(seed)
  fit <- eval(substitute(gbm(formula, data = d, n.cores = 1, n.trees = n.trees, ...)))
  c(fit$train.error, if (fit$train.fraction < 1) fit$valid.error, fit$cv.error)
}
boost_xy <- function(..., seed = 1) {
  set.seed(seed)
  fit <- gbm.fit(x, d$status, ..., verbose = FALSE)
  c(fit$train.error, if (fit$train.fraction < 1) fit$valid.error)
}
set.seed(1)
fit <- gbm.fit(x, d$status, offset = d$meno, n.trees = 20, shrinkage = 0.1, verbose = FALSE)
ask <- function(n.trees = 20, type = "link", offset = d$meno) {
  link <- predict(fit, x, n.trees) + offset
  if (type == "link") link else 1 / (1 + exp(-link))
}
"""
PREDICTORS = ["age", "nodes", "pgr"]
TREES = {
    "distribution": Argument("adaboost", "distribution = 'adaboost'"),
    "n_trees": Argument(7, "n.trees = 7"),
    "interaction_depth": Argument(3, "interaction.depth = 3"),
    "n_minobsinnode": Argument(20, "n.minobsinnode = 20"),
    "shrinkage": Argument(0.3, "shrinkage = 0.3"),
    "bag_fraction": Argument(0.8, "bag.fraction = 0.8"),
    "var_monotone": Argument({"nodes": -1}, "var.monotone = c(0, -1, 0)"),
    "seed": Argument(2, "seed = 2"),
}
KEEPS_DATA = {"keep_data": "It decides only whether the R model holds its data."}
TASKS = dict.fromkeys(("n_jobs", "executor", "checkpoint"), "It changes no bit, by design.")


def patients():
    return dataset("survival", "gbsg")[::3]


def losses(fit):
    return fit.losses[["train", "test", "cv"]].dropna(axis=1).to_numpy().T


def by_formula(seed=1, **given):
    formula = "status ~ age + nodes + pgr + offset(hormon)"
    return losses(rb.gbm.gbm(formula, patients(), seed=seed, **given))


def by_folds(**given):
    options = {"n_trees": 8, "cv_folds": 3, "seed": 1, "r_args": {"n.cores": 1}}
    return losses(rb.gbm.gbm("status ~ age + nodes + pgr", patients(), **options | given))


def by_columns(seed=1, **given):
    data = patients()
    given |= {name: data[given[name]] for name in ("weights", "offset") if name in given}
    return losses(rb.gbm.gbm_fit(data[PREDICTORS], data["status"], seed=seed, **given))


@cache
def fitted():
    data = patients()[[*PREDICTORS, "status", "meno"]]
    return rb.gbm.gbm_fit(data, "status", offset="meno", n_trees=20, shrinkage=0.1, seed=1)


FORMULA = {
    **TREES,
    "weights": Argument("grade", "weights = grade"),
    "offset": Argument("meno", "extra = ~ . + offset(meno)"),
    "train_fraction": Argument(0.8, "train.fraction = 0.8"),
}
AS_IN_R = {"align_cv_weights": False}
PREDICTION = {
    "type": Argument("response", "type = 'response'"),
    "offset": Argument("hormon", "offset = d$hormon"),
}
MATRICES = {
    "gbm": Matrix(
        rb.gbm.gbm,
        by_formula,
        SETUP
        + """with_offsets <- function(..., extra = ~.) {
          formula <- update(status ~ age + nodes + pgr + offset(hormon), extra)
          eval(substitute(boost(formula, ...), list(formula = formula)))
        }""",
        "with_offsets(verbose = FALSE<>)",
        FORMULA,
        meeting=("weights", "offset"),
        elsewhere=KEEPS_DATA | TASKS,
    ),
    "gbm with folds": Matrix(
        rb.gbm.gbm,
        lambda **given: by_folds(**AS_IN_R | given),
        SETUP
        + """folded <- function(..., cv.folds = 3, extra = ~.) {
          formula <- update(status ~ age + nodes + pgr, extra)
          given <- list(formula = formula, k = cv.folds)
          eval(substitute(boost(formula, n.trees = 8, cv.folds = k, ...), given))
        }""",
        "folded(verbose = FALSE<>)",
        {
            "weights": FORMULA["weights"],
            "offset": FORMULA["offset"],
            "cv_folds": Argument(2, "cv.folds = 2"),
            "class_stratify_cv": Argument(True, "class.stratify.cv = TRUE"),
        },
        meeting=("weights", "offset"),
        elsewhere={
            "r_args": "Every case here needs its n.cores.",
            "align_cv_weights": "R has only False, as here. test_gbm.py checks True.",
        },
    ),
    "gbm_fit": Matrix(
        rb.gbm.gbm_fit,
        by_columns,
        SETUP,
        "boost_xy(keep.data = TRUE<>)",
        {
            **TREES,
            "weights": Argument("grade", "w = d$grade"),
            "offset": Argument("meno", "offset = d$meno"),
            "n_train": Argument(180, "nTrain = 180"),
            "r_args": Argument({"nTrain": 150}, "nTrain = 150"),
        },
        meeting=("weights", "offset"),
        elsewhere=KEEPS_DATA | {"var_names": "It only labels the predictors."},
    ),
    "Gbm.predict": Matrix(
        rb.gbm.Gbm.predict,
        lambda **given: fitted().predict(patients(), **given),
        SETUP,
        "do.call(ask, list(NULL<>)[-1])",
        {**PREDICTION, "n_trees": Argument(5, "n.trees = 5")},
        meeting=("offset", "type"),
    ),
    "Gbm.predict_path": Matrix(
        rb.gbm.Gbm.predict_path,
        lambda **given: np.transpose(fitted().predict_path(patients(), [9, 2], **given)),
        SETUP,
        "c(ask(9<>), ask(2<>))",
        PREDICTION,
        meeting=("offset",),
    ),
    "Gbm.partial_dependence": Matrix(
        rb.gbm.Gbm.partial_dependence,
        lambda **given: fitted().partial_dependence("nodes", **given),
        SETUP,
        "plot(fit, 'nodes', return.grid = TRUE<>)$y",
        {
            "n_trees": Argument(5, "n.trees = 5"),
            "type": PREDICTION["type"],
            "resolution": Argument(7, "continuous.resolution = 7"),
        },
        meeting=("type",),
    ),
}
