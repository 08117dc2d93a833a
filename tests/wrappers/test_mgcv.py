"""gam, bam and gamm against plain Rscript, bit for bit."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.mgcv import bam, gam, gamm
from tests.support import assert_same_bits, dataset, reference

DATA = {
    "air": lambda: dataset("datasets", "airquality"),
    "bacteria": lambda: dataset("MASS", "bacteria"),
    "cars": lambda: dataset("datasets", "mtcars"),
    "chicks": lambda: dataset("datasets", "ChickWeight").loc[
        lambda frame: frame["Chick"].astype(int) % 5 == 0
    ],
    "esoph": lambda: dataset("datasets", "esoph"),
    "gbsg": lambda: dataset("survival", "gbsg"),
    "growth": lambda: dataset("nlme", "Orthodont"),
    "insurance": lambda: dataset("MASS", "Insurance"),
    "lung": lambda: dataset("survival", "lung").eval("died = status - 1"),
    "mares": lambda: dataset("nlme", "Ovary").head(110),
    "mcycle": lambda: dataset("MASS", "mcycle"),
    "oats": lambda: dataset("nlme", "Oats"),
    "quine": lambda: dataset("MASS", "quine"),
    "shakes": lambda: dataset("datasets", "quakes").head(300),
    "summer": lambda: dataset("datasets", "airquality").eval("first = Day == 1"),
}


def case(function, formula, data, **options):
    return function, formula, data, options


CASES = {
    "default": case(gam, "accel ~ s(times, k=20)", "mcycle"),
    "logistic": case(gam, "status ~ s(age) + nodes", "gbsg", family="binomial", method="REML"),
    "missing": case(
        gam, "Ozone ~ s(Solar.R) + s(Wind) + factor(Month)", "air", family="Gamma(link='log')"
    ),
    "thin_plate": case(gam, "depth ~ s(long, lat, k=20)", "shakes"),
    "tensor": case(gam, "depth ~ te(long, lat, k=4) + mag", "shakes", method="ML"),
    "interaction": case(gam, "log(Ozone) ~ ti(Wind) + ti(Temp) + ti(Wind, Temp, k=3)", "air"),
    "by_factor": case(gam, "weight ~ Diet + s(Time, by=Diet, k=5, id=1)", "chicks"),
    "by_number": case(gam, "mpg ~ s(wt, by=hp, k=4) + ns(qsec, 2)", "cars", weights="gear"),
    "random": case(gam, "distance ~ s(age, k=4) + s(Subject, bs='re')", "growth", method="REML"),
    "factor_smooth": case(gam, "weight ~ s(Time, Chick, bs='fs', k=3)", "chicks", method="REML"),
    "offset": case(
        gam,
        "Claims ~ Age + s(District, bs='re') + offset(log(Holders))",
        "insurance",
        family="poisson",
    ),
    "offset_argument": case(
        gam, "stations ~ s(depth)", "shakes", family="quasipoisson", offset="mag"
    ),
    "counts": case(
        gam,
        "cbind(ncases, ncontrols) ~ s(as.numeric(agegp), k=4) + alcgp",
        "esoph",
        family="binomial",
    ),
    "cyclic": case(
        gam, "Temp ~ s(Day, bs='cc', k=6) + s(Wind, bs='ps')", "air", knots={"Day": [0.5, 31.5]}
    ),
    "select": case(gam, "Temp ~ s(Wind) + s(Day)", "air", select=True, gamma=1.4, method="REML"),
    "fixed": case(gam, "Temp ~ s(Wind) + s(Day) + s(Solar.R, k=4, fx=TRUE)", "air", sp=[0.1, -1]),
    "ridge": case(gam, "mpg ~ wt + s(hp, k=4)", "cars", para_pen={"wt": [np.eye(1)]}),
    "parametric": case(gam, "Days ~ Sex + Age", "quine", family="nb"),
    "negative_binomial": case(gam, "stations ~ s(mag)", "shakes", family="nb"),
    "tweedie": case(gam, "Ozone ~ s(Temp, k=5)", "air", family="tw"),
    "ordered": case(gam, "I(gear - 2) ~ s(wt, k=4)", "cars", family="ocat(R=3)"),
    "cox": case(gam, "time ~ s(age, k=4) + sex", "lung", family="cox.ph", weights="died"),
    "location_scale": case(
        gam, ["accel ~ s(times, k=12)", "~ s(times, k=5)"], "mcycle", family="gaulss"
    ),
    "multinomial": case(
        gam, ["I(Month %% 3) ~ s(Temp, k=4)", "~ Wind"], "air", family="multinom(K=2)"
    ),
    "bam": case(bam, "Ozone ~ s(Wind) + s(Temp)", "air", weights="Day", chunk_size=50),
    "bam_discrete": case(
        bam, "stations ~ s(mag) + te(long, lat, k=4)", "shakes", family="poisson", discrete=True
    ),
    "bam_series": case(bam, "Temp ~ s(Wind) + s(Day)", "summer", rho=0.4, ar_start="first"),
    "gamm": case(gamm, "distance ~ s(age, k=4) + Sex", "growth", random={"Subject": "~age"}),
    "gamm_series": case(
        gamm,
        "follicles ~ s(Time)",
        "mares",
        random={"Mare": "~1"},
        correlation="corAR1(form=~1|Mare)",
        method="REML",
    ),
    "gamm_nested": case(
        gamm, "yield ~ s(nitro, k=4)", "oats", random={"Block": "~1", "Variety": "~1"}
    ),
    "gamm_variance": case(
        gamm, "Ozone ~ s(Wind) + s(Temp)", "air", variance="varIdent(form=~1|Month)"
    ),
    "gamm_pql": case(
        gamm, "y ~ s(week, k=4) + trt", "bacteria", random={"ID": "~1"}, family="binomial"
    ),
}


@cache
def fitted(name):
    function, formula, data, options = CASES[name]
    return function(formula, DATA[data](), **options)


@pytest.fixture(scope="module")
def r():
    return reference("mgcv")


def assert_same_table(ours, printed):
    if printed is None:
        assert ours.empty
        return
    assert list(ours.index) == list(printed.index)
    assert_same_bits(ours.iloc[:, : printed.shape[1]], printed)


@pytest.mark.parametrize("name", CASES)
def test_fit_equals_r(name, r):
    fit, expected = fitted(name), r["catalogue"][name]
    assert_same_table(fit.coefficients, expected["parametric"])
    assert_same_table(fit.smooths, expected["smooths"])
    assert_same_table(fit.term_tests, expected["terms"])
    assert list(fit.all_coefficients.index) == list(expected["coefficients"].index)
    assert_same_bits(fit.all_coefficients, expected["coefficients"])
    assert_same_bits(fit.covariance, expected["covariance"])
    assert_same_bits(fit.fitted_values.dropna(), expected["fitted"])
    assert_same_bits(fit.residuals.dropna(), expected["residuals"])
    assert_same_bits(fit.stats.scale, expected["scale"])
    if name != "parametric":
        assert_same_bits(fit.smoothing_parameters, expected["sp"])
    if name != "gamm_pql":
        stats = fit.stats
        assert_same_bits([stats.log_likelihood, stats.aic, stats.bic], expected["likelihood"])
    assert fit.stats.converged is True
    assert fit.effects.keys() | fit.group_effects.keys() == set(fit.smooths.index)


@pytest.mark.parametrize("name", [name for name in CASES if name != "offset_argument"])
def test_prediction_equals_r(name, r):
    fit, expected = fitted(name), r["catalogue"][name]
    rows = DATA[CASES[name][2]]().head(8)
    means = fit.predict_all(rows, type="response")
    assert means.index.equals(rows.index)
    assert_same_bits(means.squeeze(axis="columns"), expected["prediction"])
    last = fit.predict_interval(rows, type="response", output=means.columns[-1])
    assert_same_bits(last["estimate"], means.iloc[:, -1])
    assert_same_bits(last["std_error"], pd.DataFrame(expected["prediction_error"]).iloc[:, -1])
    assert not (last["conf_low"] > last["conf_high"]).any()


def test_design_matrix_keeps_the_rows_that_were_dropped(r):
    fit = fitted("missing")
    design = fit.design_matrix()
    assert design.index.equals(DATA["air"]().index)
    assert design.isna().any(axis="columns").sum() == fit.stats.n_dropped == 42
    assert list(design) == list(r["design"])
    assert_same_bits(design.dropna(), r["design"])
    assert_allclose(design @ fit.all_coefficients, fit.predict())


def test_penalties_equal_r(r):
    penalties = fitted("tensor").penalty_matrices()
    assert list(penalties) == ["te(long,lat)1", "te(long,lat)2"]
    for ours, expected in zip(penalties.values(), r["penalties"], strict=True):
        assert_same_bits(ours, expected)


@pytest.mark.parametrize("name", ["tensor", "by_factor", "fixed", "ridge", "select"])
def test_design_and_penalties_rebuild_the_fit(name):
    fit = fitted(name)
    design = fit.design_matrix().dropna()
    outcome = (fit.fitted_values + fit.residuals).dropna()
    system = design.T @ design
    for label, penalty in fit.penalty_matrices().items():
        system.loc[penalty.index, penalty.columns] += fit.smoothing_parameters[label] * penalty
    rebuilt = design @ np.linalg.solve(system, design.T @ outcome)
    assert_allclose(rebuilt, fit.fitted_values.dropna(), rtol=1e-6)


def test_smooths_hold_their_own_smoothing_parameter():
    assert fitted("fixed").smooths["sp"].iloc[0] == pytest.approx(0.1)
    assert np.isnan(fitted("fixed").smooths.loc["s(Solar.R)", "sp"])
    ridge = fitted("ridge")
    assert ridge.smooths.loc["s(hp)", "sp"] == ridge.smoothing_parameters["s(hp)"]


def test_terms_and_intervals_equal_r(r):
    fit, rows = fitted("logistic"), DATA["gbsg"]().head(6)
    terms = fit.predict_terms(rows)
    assert list(terms) == list(r["terms"])
    assert_same_bits(terms, r["terms"])
    assert_allclose(fit.predict(rows[["age"]], terms="s(age)"), terms["s(age)"])
    assert_same_bits(fit.predict_interval(rows, unconditional=True)["std_error"], r["corrected"])
    assert_same_bits(fit.effects["s(age)"]["std_error"], r["one_term"])
    assert_same_bits(fit.smooth_effect("s(age)", with_mean=True)["std_error"], r["with_mean"])


@pytest.mark.locked_r
def test_limits_equal_r(r):
    fit, rows = fitted("logistic"), DATA["gbsg"]().head(6)
    limits = fit.predict_interval(rows, type="response", level=0.9)
    assert_allclose(limits["conf_low"], r["limits"]["ll"], rtol=1e-14)
    assert_allclose(limits["conf_high"], r["limits"]["ul"], rtol=1e-14)


def test_excluded_term_needs_no_column_and_takes_new_levels(r):
    fit, rows = fitted("random"), DATA["growth"]().head(6)
    for new in (rows, rows[["age"]], rows.assign(Subject="someone else")):
        population = fit.predict_interval(new, exclude="s(Subject)")
        assert_same_bits(population["estimate"], r["population"]["fit"])
        assert_same_bits(population["std_error"], r["population"]["se.fit"])


def test_checks_equal_r(r):
    fit = fitted("missing")
    assert_same_table(fit.k_check(seed=3), r["k_check"])
    assert_same_bits(fit.residuals_of("pearson").dropna(), r["pearson"])
    stats = fit.stats
    assert_same_bits(
        [stats.adj_r_squared, stats.deviance_explained, stats.criterion], r["explained"]
    )
    assert_same_table(fitted("select").concurvity(), r["concurvity"].T)
    assert_same_table(fitted("select").pairwise_concurvity("worst"), r["pairwise"])
    assert_same_table(fitted("random").vcomp(), r["vcomp"])
    assert fitted("default").vcomp()["conf_low"].isna().all()
    assert_same_table(fitted("logistic").vcov(sandwich=True), r["sandwich"])
    assert fitted("negative_binomial").family_parameters == (r["theta"],)


def test_anova_compares_fits(r):
    line = gam("status ~ age + nodes", DATA["gbsg"](), family="binomial", method="REML")
    table = rb.stats.anova(fitted("logistic"), line, test="Chisq").table
    assert_same_bits(table["p_value"], r["anova"])


def test_plots_draw_what_plot_gam_draws(r):
    fit = fitted("missing")
    for ax, expected in zip(fit.plot(residuals=True), r["curves"], strict=True):
        points, _, curve = ax.lines
        assert_same_bits(curve.get_xdata(), expected["x"])
        assert_same_bits(curve.get_ydata(), expected["fit"].ravel())
        assert_allclose(points.get_ydata(), expected["p.resid"], atol=1e-12)
    surface = fitted("tensor").effects["te(long,lat)"]["estimate"].unstack()
    assert_allclose(surface.to_numpy().ravel("F"), r["surface"][0]["fit"].ravel(), rtol=1e-10)
    for ours, expected in zip(fitted("by_factor").effects.values(), r["diet_curves"], strict=True):
        assert_same_bits(ours["estimate"], expected["fit"].ravel())


@pytest.mark.parametrize(
    "name", ["interaction", "random", "factor_smooth", "parametric", "location_scale", "gamm"]
)
def test_every_kind_of_smooth_draws(name):
    fit = fitted(name)
    axes = fit.plot()
    assert len(axes) == (len(fit.smooths) or 3)
    assert all(ax.has_data() for ax in [*axes, *fit.plot_diagnostics()])


def test_random_effects_carry_their_levels():
    fit = fitted("random")
    rows = DATA["growth"]().drop_duplicates("Subject")
    effects = fit.group_effects["s(Subject)"].loc[rows["Subject"], "estimate"]
    assert_allclose(effects, fit.predict_terms(rows)["s(Subject)"])


def test_objects_hold_matrices_and_neighbours(r):
    iris = dataset("datasets", "iris")
    matrices = {"spectra": iris.iloc[:, 1:4].to_numpy(), "channel": np.tile([1, 2, 3], (150, 1))}
    fit = gam("Sepal.Length ~ s(channel, by=spectra, k=3)", iris, objects=matrices)
    assert_same_bits(fit.predict(), r["functional"])
    first = {name: matrix[:4] for name, matrix in matrices.items()}
    assert_allclose(fit.predict(iris.head(4), objects=first), r["functional"][:4])
    with pytest.raises(ValueError, match="Give it for the new rows in objects="):
        fit.predict(iris)
    ring = {str(5 + i): [(i - 1) % 5 + 1, (i + 1) % 5 + 1] for i in range(5)}
    air = DATA["air"]().assign(month=lambda frame: frame["Month"].astype("category"))
    field = gam("Temp ~ s(month, bs='mrf', xt=list(nb=ring))", air, objects={"ring": ring})
    assert_same_bits(field.all_coefficients, r["field"])


def test_gamm_adds_its_random_part(r):
    fit, expected = fitted("gamm"), r["mixed"]
    assert_same_table(fit.random_covariances["Subject"], expected["covariance"])
    assert_same_bits(
        fit.variance_components["variance"], [*np.diag(expected["covariance"]), fit.stats.scale]
    )
    assert_same_table(fit.random_effects["Subject"], expected["effects"].rename(lambda x: x[2:]))
    assert_same_table(
        fitted("gamm_nested").random_effects["Variety"], expected["nested"].rename(lambda x: x[2:])
    )
    assert_same_bits(fit.conditional_fitted_values, expected["conditional"])
    assert_same_bits(fitted("gamm_variance").variance_parameters, expected["ratios"])
    series = fitted("gamm_series")
    assert_same_bits(series.correlation_parameters, expected["phi"])
    assert_same_bits(series.vcomp().iloc[-1, [1, 0, 2]], expected["sigma_limits"])


def test_normalized_residuals_whiten_each_series_in_any_row_order(r):
    # Ovary's rows are not in the order of Mare's levels, which nlme's own version assumes.
    phi, pearson = r["mixed"]["phi"].item(), pd.Series(r["mixed"]["pearson"].to_numpy())
    before = pearson.groupby(DATA["mares"]()["Mare"].to_numpy()).shift()
    expected = ((pearson - phi * before) / np.sqrt(1 - phi**2)).fillna(pearson)
    assert_allclose(fitted("gamm_series").normalized_residuals, expected, atol=1e-12)


def test_pql_shows_no_likelihood():
    stats = fitted("gamm_pql").stats
    assert np.isnan([stats.log_likelihood, stats.aic, stats.bic]).all()


def test_offset_argument_reaches_predictions():
    fit = fitted("offset_argument")
    assert_allclose(fit.predict(DATA["shakes"](), type="response"), fit.fitted_values)


def test_several_outputs_must_be_chosen_from():
    fit, rows = fitted("ordered"), DATA["cars"]().head()
    assert list(fit.predict_all(rows, type="response")) == [1, 2, 3]
    assert isinstance(fit.predict(rows), pd.Series)
    with pytest.raises(ValueError, match=r"columns \[1, 2, 3\].*output="):
        fit.predict(rows, type="response")
    with pytest.raises(ValueError, match="only smooths can be left out"):
        fitted("multinomial").predict_all(DATA["air"](), exclude="Wind.1")


def test_the_manual_example(tmp_path):
    data = rb.datasets.load("survival", "gbsg")
    fit = rb.mgcv.gam("status ~ s(age) + nodes", data, family="binomial", method="REML")
    assert fit.coefficients.loc["nodes", "estimate"] == pytest.approx(0.1075, abs=1e-4)
    assert fit.smooths.loc["s(age)", "edf"] == pytest.approx(4.285, abs=1e-3)
    assert fit.stats.aic == pytest.approx(888.563, abs=1e-3)
    predicted = fit.predict(data.head(), type="response")
    interval = fit.predict_interval(data.head(), type="response")
    assert list(interval) == ["estimate", "std_error", "conf_low", "conf_high"]
    assert len(fit.plot()) == 1 and "s(age)" in str(fit.summary())
    assert fit.provenance.call == (
        "mgcv::gam(formula = status ~ s(age) + nodes, data = data, family = binomial, "
        'method = "REML")'
    )
    fit.save(tmp_path / "fit.rbridge")
    loaded = rb.load(tmp_path / "fit.rbridge", trusted=True)
    assert loaded.predict(data.head(), type="response").equals(predicted)
