"""mgcv on data as users have it, its traps, and models that R scripts fitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.mgcv import bam, gam, gamm
from rbridge.modeling import backtick
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset

FORMULA = "Ozone ~ s(Wind, k=4) + s(Temp, by=half, k=4) + half + hot + s(month, bs='re')"


@pytest.fixture
def air():
    return clean_air()


def clean_air():
    data = dataset("datasets", "airquality").astype(float)
    return data.assign(
        month=pd.Categorical(data["Month"].map("m{:.0f}".format)),
        half=pd.Categorical(np.where(data["Day"] > 15, "late", "early")),
        hot=data["Temp"] > 80,
    )


@pytest.fixture(scope="module")
def clean():
    return gam(FORMULA, clean_air())


def test_untidy_frames_give_the_same_bits(air, clean):
    untidy = air.astype({"month": "string", "half": object, "hot": "boolean", "Ozone": "Int64"})
    untidy = untidy.assign(unused=[{"a": 1}] * len(air)).set_axis(["same"] * len(air))
    fit = gam(FORMULA, untidy)
    assert_same_bits(fit.all_coefficients, clean.all_coefficients)
    assert fit.fitted_values.index.equals(untidy.index)
    assert_same_bits(fit.fitted_values.isna(), air["Ozone"].isna())
    assert_same_bits(fit.predict(untidy.iloc[::-9]), clean.predict(air.iloc[::-9]))


def test_polars(air, clean):
    polars = pytest.importorskip("polars")
    frame = polars.from_pandas(air.astype({"month": str, "half": str}))
    assert_same_bits(gam(FORMULA, frame).predict(frame), clean.predict(air))


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_odd_names_and_levels_come_back_unchanged(name, air, clean):
    odd = air.rename(columns={"Wind": name, "month": f"{name}!"})
    odd["half"] = odd["half"].cat.rename_categories({"late": name})
    formula = FORMULA.replace("Wind", backtick(name)).replace("month", backtick(f"{name}!"))
    fit = gam(formula, odd)
    assert list(fit.smooths.index) == [
        f"s({name})",
        "s(Temp):halfearly",
        f"s(Temp):half{name}",
        f"s({name}!)",
    ]
    assert fit.effects[f"s({name})"].index.name == name
    assert_same_bits(
        fit.predict(odd.drop(columns=f"{name}!"), exclude=f"s({name}!)"),
        clean.predict(air, exclude="s(month)"),
    )
    fit.plot(f"s({name})")[0].figure.canvas.draw()


def test_odd_names_in_gamm_and_knots(air):
    def fit(data, x, group):
        return gamm(
            f"Temp ~ s({backtick(x)}, bs='cc', k=5)",
            data,
            random={group: "~1"},
            correlation=f"corAR1(form=~1|{backtick(group)})",
            knots={x: [0, 32]},
        )

    odd = fit(air.rename(columns={"Day": "a b", "month": "c/d"}), "a b", "c/d")
    plain = fit(air, "Day", "month")
    assert odd.random_effects["c/d"].equals(plain.random_effects["month"])
    assert list(odd.variance_components.index) == [("c/d", "(Intercept)"), ("Residual", "")]


def test_gamm_lines_up_weights_and_rows_that_lack_a_group(air):
    air.loc[::7, "month"] = None
    options = {"random": {"month": "~1"}, "weights": "Day"}
    fit = gamm("Ozone ~ s(Wind, k=4) + bs(Temp)", air, **options)
    complete = air.dropna(subset=["Ozone", "month"])
    assert fit.stats.n_dropped == len(air) - len(complete)
    assert fit.normalized_residuals.dropna().index.equals(complete.index)
    assert_allclose(fit.predict(complete), fit.fitted_values.dropna())
    expected = gamm("Ozone ~ s(Wind, k=4) + bs(Temp)", complete, **options)
    assert_allclose(fit.fitted_values.dropna(), expected.fitted_values, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:nlminb problem")
def test_gamm_with_smooths_of_groups_reports_only_its_own_random_part(air):
    fit = gamm("Temp ~ s(Day, half, bs='fs', k=4) + s(Wind, k=4)", air, random={"month": "~1"})
    assert list(fit.random_effects) == ["month"]
    assert len(fit.penalty_matrices()) == len(fit.smoothing_parameters)
    assert not gamm("Temp ~ s(Wind, k=4)", air).random_effects


def test_gamm_adds_its_offset_to_conditional_means():
    claims = dataset("MASS", "Insurance")
    formula = "Claims ~ Age + offset(log(Holders))"
    fit = gamm(formula, claims, random={"District": "~1"}, family="poisson")
    shift = fit.random_effects["District"].loc[claims["District"], "(Intercept)"].to_numpy()
    assert_allclose(fit.conditional_fitted_values, fit.fitted_values * np.exp(shift))


@pytest.mark.parametrize("function", [gam, bam])
def test_missing_values_in_new_rows_are_missing_predictions(function, air):
    options = {"discrete": True} if function is bam else {}
    fit = function("Temp ~ s(Solar.R, k=4) + half", air, **options)
    predicted = fit.predict_interval(air)["estimate"]
    assert predicted.isna().equals(air["Solar.R"].isna())
    assert_allclose(predicted, fit.fitted_values)
    assert fit.predict(air.iloc[[4]]).isna().all()
    assert fit.predict(air.iloc[[3]]).item() == pytest.approx(predicted[3])


def test_unseen_levels_are_named(air, clean):
    with pytest.raises(ValueError, match="'month' holds the level 'm10'"):
        clean.predict(air.assign(month="m10"))
    without_may = air[air["month"] != "m5"]
    with pytest.raises(ValueError, match="'month' holds the level 'm5'"):
        gam("Temp ~ s(month, bs='re')", without_may).predict(air)
    with pytest.raises(ValueError, match=r"'factor\(Month\)' holds the level '5'"):
        gam("Temp ~ s(Wind, by=factor(Month), k=3)", without_may).predict(air)


def test_an_aliased_term_is_a_row_of_nan(air):
    formula, data = "Temp ~ s(Wind, k=4) + Day + twice", air.eval("twice = 2 * Day")
    assert gam(formula, data, method="REML").coefficients.isna().all(axis="columns").sum() == 1
    # By GCV, mgcv shares the effect between the two instead.
    assert "The rank is 5 of 6" in str(gam(formula, data))


def test_a_formula_may_use_pi(air):
    fit = gam("Temp ~ s(Wind, k=4) + sin(pi * Day / 31)", air, family="negbin(30)")
    assert_allclose(fit.predict(air, type="response"), fit.fitted_values)


def test_bam_shows_no_smoothing_parameter_that_it_did_not_use(air):
    fit = bam("Temp ~ s(Wind, k=4) + s(Day, k=4)", air, sp=[5, -1], method="GCV.Cp")
    assert list(fit.smoothing_parameters.isna()) == [True, False]


def test_only_an_intercept(air):
    assert_allclose(gam("Temp ~ 1", air).predict(air.head(2)), air["Temp"].mean())


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
def test_not_converging_is_reported(air):
    fit = gamm("hot ~ s(Wind, k=4)", air, family="binomial", niter_pql=1)
    assert fit.stats.converged is False
    assert "did not converge" in str(fit)
    stopped = gam("Ozone ~ s(Wind)", air, family="poisson", control={"maxit": 1})
    assert stopped.stats.converged is False


def test_nothing_stays_attached(air):
    gam("Ozone ~ ns(Wind, 2)", air, family="tw").residuals_of("deviance")
    assert not {"package:mgcv", "package:splines"} & set(rb.call("search"))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Temp ~ s(Month, bs='re')", {}, r"'Month' holds numbers.*astype\('category'\)"),
        ("Temp ~ s(Wind, Month, bs='fs')", {}, "needs groups"),
        ("Temp ~ s(Wind) + s(Month)", {}, "'Month' has only 5 distinct values"),
        ("Temp ~ te(Wind, Month, k=6)", {}, "'Month' has only 5 distinct values"),
        ("Temp ~ s(month)", {}, "'month' in s.month. is text or categorical"),
        ("Temp ~ s(Wind, by=hot)", {}, "'hot' in s.Wind. is of class logical"),
        ("Temp ~ s(wind)", {}, "The nearest is 'Wind'"),
        ("Temp ~ s(Wind) + .", {}, "does not expand"),
        ("~ s(Wind)", {}, "needs an outcome"),
        (["Temp ~ s(Wind)", "s(Day)"], {"family": "gaulss"}, "needs a tilde"),
        ("month ~ s(Wind)", {"family": "binomial"}, "must be binary"),
        ("month ~ s(Wind)", {"family": "ocat(R=5)"}, "needs numbers"),
        ("Temp ~ s(Wind)", {"family": "Poisson"}, "no family"),
        ("Temp ~ s(Wind)", {"method": "reml"}, "method must be one of"),
        ("Temp ~ s(Wind)", {"knots": {"Day": [0, 1]}}, "'Day', which is in no smooth"),
        ("Temp ~ s(Wind)", {"sp": [1, 2]}, "sp has 2 values.*takes 1"),
        ("Temp ~ s(Wind)", {"r_args": {"selct": True}}, "nearest is 'select'"),
        ("Temp ~ s(Wind)", {"r_args": {"fit": False}}, "cannot set fit"),
        ("Temp ~ s(Wind, k=Day)", {"objects": {"Day": 4}}, "both a column and in objects"),
    ],
)
def test_bad_input_names_its_cause(formula, options, message, air):
    with pytest.raises(ValueError, match=message):
        gam(formula, air, **options)


def test_what_r_would_ignore_is_refused(air, clean):
    with pytest.raises(ValueError, match="not among the terms"):
        clean.predict(air, exclude="s(Month)")
    with pytest.raises(ValueError, match="REML or ML"):
        clean.predict_interval(air, unconditional=True)
    with pytest.raises(ValueError, match="nearest is 'maxIter'"):
        gamm("Temp ~ s(Wind)", air, control={"maxiter": 5})


def test_from_r_gives_the_wrappers_result(air, clean):
    excluding = {"na.action": rb.RCode("na.exclude")}
    fit = rb.mgcv.from_r(rb.call("mgcv::gam", rb.RCode(FORMULA), data=air, **excluding))
    assert fit.smooths.equals(clean.smooths)
    assert_same_bits(fit.residuals, clean.residuals)
    assert_same_bits(fit.design_matrix(), clean.design_matrix())
    assert_same_bits(fit.predict(air), clean.predict(air))


def test_from_r_takes_a_gamm_and_its_gam(air):
    with rb.Workspace() as r:
        r["air"] = air
        r.run("fit <- mgcv::gamm(Ozone ~ s(Wind), random = list(month = ~1), data = air)")
        r.run("part <- fit$gam; line <- lm(Ozone ~ Wind, air)")
        whole, part = rb.mgcv.from_r(r["fit"]), rb.mgcv.from_r(r["part"])
        with pytest.raises(ValueError, match="class 'gam'"):
            rb.mgcv.from_r(r["line"])
    ours = gamm("Ozone ~ s(Wind)", air, random={"month": "~1"})
    assert whole.variance_components.equals(ours.variance_components)
    assert_same_bits(whole.normalized_residuals, ours.normalized_residuals)
    assert_same_bits(part.predict(air[["Wind"]]), ours.predict(air))
