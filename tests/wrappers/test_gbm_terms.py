"""R code in a gbm formula, and the labels of its predictors."""

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from tests.support import assert_same_bits, dataset, r_values, rscript

SETTINGS = {"distribution": "gaussian", "n_trees": 20, "interaction_depth": 2, "seed": 1}
SETUP = """
d <- transform(survival::veteran, cell = as.character(celltype), early = prior == 0)
grow <- function(formula, data = d) {
  set.seed(1)
  gbm::gbm(formula, "gaussian", data, n.trees = 20, interaction.depth = 2)
}
"""
SCORE = "c(squamous = 1, smallcell = 3, adeno = 4, large = 2)[cell]"
# Each formula's right side, and the same in terms that gbm itself takes.
FORMULAS = {
    f"age + I({SCORE})": None,
    "age + ave(karno, cell, FUN = median)": None,
    "age + scale(karno)": None,
    "age * karno + diagtime:trt": None,
    "age + I(karno - mean(karno[early]))": None,
    "age + C(celltype, sum)": None,
    "age + offset(karno) + offset(log(diagtime))": None,
    "cell + nchar(cell) + factor(cell)": "factor(cell) + nchar(cell) + as.factor(cell)",
    "substr(cell, 1, 1) + age": "factor(substr(cell, 1, 1)) + age",
    "I(cell >= 'm') + early + paste(early)": "I(0 + (cell >= 'm')) + I(0 + early) + factor(early)",
    "cbind(age, karno, karno * trt)": "age + karno + I(karno * trt)",
    "poly(karno, 2) + ns(age, 2)": "poly(karno, 2)[, 1] + poly(karno, 2)[, 2] + "
    "splines::ns(age, 2)[, 1] + splines::ns(age, 2)[, 2]",
}


@pytest.fixture
def veterans():
    data = dataset("survival", "veteran")
    return data.assign(cell=data["celltype"].astype(str), early=data["prior"] == 0)


@pytest.fixture(scope="module")
def in_r():
    fits = {right: f"grow(time ~ {plain or right})$fit" for right, plain in FORMULAS.items()}
    return r_values(SETUP, fits)


@pytest.mark.parametrize("right", FORMULAS)
def test_terms_mean_what_they_do_in_r(right, veterans, in_r):
    fit = rb.gbm.gbm(f"time ~ {right}", veterans, **SETTINGS)
    offset = veterans["karno"] + np.log(veterans["diagtime"]) if "offset" in right else 0
    np.testing.assert_allclose(fit.fitted_values, in_r[right] + offset, rtol=1e-14)
    rows = veterans[::-1] if "ave(" in right or "mean(" in right else veterans[100:80:-3]
    np.testing.assert_allclose(fit.predict(rows), fit.fitted_values[rows.index], rtol=1e-13)
    assert fit.formula == f"time ~ {right}".replace("'", '"')
    assert sorted(fit.importance.index) == sorted(set(fit.terms))


def test_every_method_takes_the_terms_as_written(veterans):
    data = veterans.rename(columns={"age": "my age"})
    data["first"], data["most"] = data["cell"].str[0], np.maximum(data["karno"], data["my age"])
    terms = ("substr(cell, 1, 1)", "pmax(karno, my age)", "early")
    options = SETTINGS | {"cv_folds": 2}
    formula = "time ~ substr(cell, 1, 1) + pmax(karno, `my age`) + early"
    fit = rb.gbm.gbm(formula, data, var_monotone={terms[1]: 1}, **options)
    plain = rb.gbm.gbm("time ~ first + most + early", data, var_monotone=[0, 1, 0], **options)
    assert fit.terms == terms
    assert fit.losses.equals(plain.losses) and fit.cv_fitted.equals(plain.cv_fitted)
    assert_same_bits(fit.importance[list(terms)], plain.importance[list(plain.terms)])
    assert fit.partial_dependence(terms[:2]).equals(plain.partial_dependence(plain.terms[:2]))
    ours, wanted = (one.interaction_strength(data, one.terms[:2]) for one in (fit, plain))
    assert ours == wanted
    assert set(fit.tree(0)["variable"].dropna()) <= set(terms)
    ours, wanted = (one.more(3, seed=1).predict(data, n_trees=23) for one in (fit, plain))
    assert ours.equals(wanted)
    with pytest.raises(ValueError, match="level 'z'"):
        fit.predict(data.assign(cell="zebra"))


def test_an_exported_script_repeats_rewritten_terms(veterans, tmp_path):
    fit = rb.gbm.gbm("time ~ ns(age, 2) + toupper(cell) + early", veterans, **SETTINGS)
    script = fit.export_script(tmp_path)
    script.write_text(script.read_text() + 'cat("\\n", sprintf("%.17g", fit$fit))')
    assert_same_bits(rscript(script, cwd=tmp_path).splitlines()[-1].split(), fit.fitted_values)


def test_an_outcome_may_be_an_expression_of_text(veterans):
    veterans["small"] = veterans["cell"] == "smallcell"
    ours, wanted = (
        rb.gbm.gbm(f"{outcome} ~ age + karno", veterans, n_trees=5, seed=1).fitted_values
        for outcome in ("ifelse(startsWith(cell, 'sm'), 'yes', 'no')", "small")
    )
    assert ours.equals(wanted)


def test_an_offset_argument_adds_to_the_formulas(veterans):
    both = rb.gbm.gbm("I(time - karno - trt) ~ age", veterans, **SETTINGS).predict(veterans)
    for offset, again in (("trt", None), (veterans["trt"], veterans["trt"])):
        fit = rb.gbm.gbm("time ~ age + offset(karno)", veterans, offset=offset, **SETTINGS)
        predicted = fit.predict(veterans, offset=again)
        np.testing.assert_allclose(predicted, both + veterans["karno"] + veterans["trt"])


def test_a_scripts_model_reads_new_rows_as_it_read_its_own(veterans):
    formulas = {
        f"I({SCORE}) + ave(karno, cell, FUN = median) + pmin(age, cap)": slice(None, None, -1),
        "scale(karno) + factor(early) + age:diagtime": slice(100, 80, -3),
    }
    with rb.Workspace() as r:
        r.run(f"{SETUP}\ncap <- 60")
        for right, rows in formulas.items():
            r.run(f"fit <- grow(time ~ {right}); link <- fit$fit")
            fit = rb.gbm.from_r(r["fit"])
            np.testing.assert_allclose(fit.predict(veterans[rows]), r["link"][rows], rtol=1e-13)
        r.run("fit <- gbm::gbm(time ~ age + offset(karno), 'gaussian', d, keep.data = FALSE)")
        assert rb.gbm.from_r(r["fit"]).fitted_values is None
    assert fit.terms == ("scale(karno)", "factor(early)", "age", "diagtime")


@pytest.mark.parametrize("ordered", [False, True])
def test_labels_agree_with_predictions(ordered):
    draws = np.random.default_rng(1)
    levels = ["m", "unused", "Z", "a", "k"]
    effects = pd.Series({"a": 10.0, "k": -10.0, "m": 0.0, "Z": 30.0})
    group = draws.choice(effects.index, 200)
    data = pd.DataFrame({"g": pd.Categorical(group, levels, ordered), "x": draws.normal(size=200)})
    data["y"] = effects[group].to_numpy()
    options = SETTINGS | {"shrinkage": 1, "interaction_depth": 3}
    for fit in (rb.gbm.gbm("y ~ x + g", data, **options), rb.gbm.gbm_fit(data, "y", **options)):
        assert fit.importance["g"] == pytest.approx(100)
        predicted = fit.predict(pd.DataFrame({"x": 0.0, "g": effects.index}, effects.index))
        np.testing.assert_allclose(predicted, effects, atol=1e-9)
        partial = fit.partial_dependence("g")["estimate"]
        np.testing.assert_allclose(partial[effects.index], effects, atol=1e-9)
        root = fit.tree(0).loc[0]
        goes_left = fit.tree(0).loc[root["left"], "weight"] / root["weight"]
        assert data["g"].isin(root["left_levels"]).mean() == pytest.approx(goes_left, abs=0.1)
