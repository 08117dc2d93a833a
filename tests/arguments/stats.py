import numpy as np

import rbridge as rb
from tests.arguments import Argument, Matrix
from tests.support import dataset

PER_ROW = {"weights": Argument("carb", "weights = carb"), "offset": Argument("am", "offset = am")}
NO_DRAWS = {"seed": "The fit draws no random numbers."}


def estimates(function, formula):
    def numbers(**given):
        table = function(formula, dataset("datasets", "mtcars"), **given).coefficients
        return np.concatenate([table["estimate"], table["std_error"]])

    return numbers


def logistic(formula="am ~ wt"):
    return rb.stats.glm(formula, dataset("datasets", "mtcars"), family="binomial")


def lower_limits(**given):
    cars = dataset("datasets", "mtcars")
    return rb.stats.lm("mpg ~ wt", cars).predict_interval(cars, **given)["conf_low"]


LOGISTIC = """
fit <- glm(am ~ wt, binomial, mtcars)
lower <- function(type = "link", level = 0.95) {
  link <- predict(fit, mtcars, se.fit = TRUE)
  limit <- unname(link$fit - qnorm((1 + level) / 2) * link$se.fit)
  if (type == "link") limit else binomial()$linkinv(limit)
}
"""
LEVEL = {"level": Argument(0.8, "level = 0.8")}
TYPE = {"type": Argument("response", "type = 'response'")}

MATRICES = {
    "lm.predict_interval": Matrix(
        rb.stats.Lm.predict_interval,
        lower_limits,
        "lower <- function(fit, interval = 'confidence', ...) "
        "unname(predict(fit, mtcars, interval = interval, ...)[, 'lwr'])",
        "lower(lm(mpg ~ wt, mtcars)<>)",
        {**LEVEL, "interval": Argument("prediction", "interval = 'prediction'")},
        meeting=("level",),
    ),
    "glm.predict": Matrix(
        rb.stats.Glm.predict,
        lambda **given: logistic().predict(dataset("datasets", "mtcars"), **given),
        LOGISTIC,
        "unname(predict(fit, mtcars<>))",
        TYPE,
    ),
    "glm.predict_interval": Matrix(
        rb.stats.Glm.predict_interval,
        lambda **given: (
            logistic().predict_interval(dataset("datasets", "mtcars"), **given).conf_low
        ),
        LOGISTIC,
        "do.call(lower, list(NULL<>)[-1])",
        LEVEL | TYPE,
        meeting=("level",),
    ),
    "anova": Matrix(
        rb.stats.anova,
        lambda **given: rb.stats.anova(logistic("am ~ 1"), logistic(), **given).table["p_value"],
        LOGISTIC,
        "rev(anova(update(fit, ~1), fit<>))[[1]]",
        {"test": Argument("Rao", "test = 'Rao'")},
    ),
    "lm": Matrix(
        rb.stats.lm,
        estimates(rb.stats.lm, "mpg ~ wt + factor(cyl) + offset(drat)"),
        "",
        "c(coef(summary(lm(mpg ~ wt + factor(cyl) + offset(drat), mtcars<>)))[, 1:2])",
        {
            **PER_ROW,
            "r_args": Argument(
                {"contrasts": {"factor(cyl)": "contr.sum"}},
                "contrasts = list(`factor(cyl)` = 'contr.sum')",
            ),
        },
        meeting=("weights", "offset"),
        elsewhere=NO_DRAWS,
    ),
    "glm": Matrix(
        rb.stats.glm,
        estimates(rb.stats.glm, "gear ~ wt + offset(log(drat))"),
        "",
        "c(coef(summary(glm(gear ~ wt + offset(log(drat)), data = mtcars<>)))[, 1:2])",
        {
            **PER_ROW,
            "family": Argument("poisson", "family = poisson"),
            "r_args": Argument(
                {"maxit": 1}, "family = poisson, maxit = 1", needs={"family": "poisson"}
            ),
        },
        meeting=("weights", "offset"),
        elsewhere=NO_DRAWS,
    ),
}
