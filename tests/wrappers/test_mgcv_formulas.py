"""Formulas that mgcv alone would misread, and the labels of its effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.mgcv import bam, gam, gamm
from tests.support import assert_same_bits, dataset, r_values

SETUP = """
library(mgcv)
d <- with(head(quakes, 120), data.frame(y = stations, x = mag, z = depth, a = lat / 99, b = long))
d$text <- rep_len(c("d", "b", "a", "c", "b"), 120)
d$g <- factor(d$text)
"""
pytestmark = pytest.mark.filterwarnings("ignore:contrasts dropped", "ignore:model has repeated")
FITTERS = {
    "gam": gam,
    "bam": lambda *given, **more: bam(*given, chunk_size=50, **more),
    "discrete": lambda *given, **more: bam(*given, discrete=True, **more),
    "gamm": gamm,
}
# Ours, where g is text, and R's, which has it both as a factor and as text.
WITH_TEXT = {
    "s(g, bs='re') + I(x * (g == 'b'))": "s(g, bs='re') + I(x * (text == 'b'))",
    "s(g, bs='re') + I(x * (g < 'c'))": "s(g, bs='re') + I(x * (text < 'c'))",
    "s(x, by=g, k=3) + I(a * c(d=1, a=2, b=5, c=3)[g])": (
        "s(x, by=g, k=3) + I(a * c(d=1, a=2, b=5, c=3)[text])"
    ),
    "s(x, k=4) + g + I(a * startsWith(g, 'b'))": "s(x, k=4) + g + I(a * startsWith(text, 'b'))",
    "s(x, k=4) + ave(a, g, FUN=median)": "s(x, k=4) + m",
    "s(x, k=4) + C(g, helmert)": "s(x, k=4) + h",
    "s(x, k=4) + sapply(a, function(v) v^2)": "s(x, k=4) + I(a^2)",
    "s(x, k=4) + cbind(a, a^2, a^3)": "s(x, k=4) + cbind(a, a^2, a^3)",
}


@pytest.fixture(scope="module")
def data():
    names = {"stations": "y", "mag": "x", "depth": "z", "long": "b"}
    quakes = dataset("datasets", "quakes").head(120).rename(columns=names)
    return quakes.assign(a=quakes["lat"] / 99, g=np.resize(list("dbacb"), 120))


@pytest.fixture(scope="module")
def in_r():
    both = "fit <- {}; list(unname(coef(fit)), as.vector(predict(fit, d)))"
    calls = {ours: both.format(f"gam(y ~ {r}, data = d)") for ours, r in WITH_TEXT.items()}
    calls["gamm"] = both.format(
        "gamm(y ~ s(x, k=4) + I(a * (text < 'c')), random = list(g = ~1), data = d)$gam"
    )
    calls["offsets"] = both.format("glm(y ~ x + offset(log(b)), poisson, d, offset = a)")
    calls["twice"] = both.format("glm(y ~ x + offset(a), poisson, d, offset = a)")
    calls["unused"] = """d$g <- factor(d$g, letters[1:5])
        unname(coef(gam(y ~ s(g, bs = 're'), data = d, drop.unused.levels = FALSE)))"""
    calls["matrix"] = """fac <- factor(c(d$text, rev(d$text))); dim(fac) <- c(120, 2)
        L <- cbind(d$x, d$a); fit <- gam(y ~ s(fac, by = L, bs = 're'), data = d)
        list(unname(coef(fit)), fitted(fit))"""
    return r_values(f"{SETUP}d$m <- ave(d$a, d$g, FUN = median); d$h <- C(d$g, helmert)", calls)


@pytest.mark.parametrize("terms", WITH_TEXT)
def test_text_and_functions_mean_what_they_do_in_r(terms, data, in_r):
    fit = gam(f"y ~ {terms}", data)
    assert_same_bits(fit.all_coefficients, in_r[terms][0])
    assert_same_bits(fit.predict(data), in_r[terms][1])
    assert fit.coefficients.index.is_unique


def test_labels_stay_as_written_where_a_factor_gives_the_same_values(data):
    fit = gam("y ~ s(g, bs='re') + I(x * (g == 'b'))", data)
    assert list(fit.term_variables) == ['I(x * (g == "b"))', "s(g)"]


def test_gamm_groups_by_text_that_an_expression_reads(data, in_r):
    fit = gamm("y ~ s(x, k=4) + I(a * (g < 'c'))", data, random={"g": "~1"})
    assert_same_bits(fit.all_coefficients, in_r["gamm"][0])
    assert_same_bits(fit.predict(data), in_r["gamm"][1])


def test_an_adopted_model_takes_no_function_for_a_column(data, in_r):
    terms = "s(x, k=4) + ave(a, g, FUN=median)"
    fit = rb.mgcv.from_r(rb.call("mgcv::gam", rb.RCode(f"y ~ {terms}"), data=data))
    assert_same_bits(fit.predict(data), in_r[terms][1])


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize(
    "terms",
    [
        "s(scale(x), k=4) + offset(a)",
        "s(x, k=4) + poly(z, 2) + log(b)",
        "s(x, by=g, k=3) + relevel(g, 'b') + I(a * (g < 'c'))",
        "s(x, k=4) + toupper(g) + poly(a, 2, raw=T) + offset(a)",
    ],
)
def test_a_prediction_does_not_depend_on_the_other_rows(fitter, terms, data):
    data = data.sort_values("g").assign(x=lambda frame: frame["x"].mask(frame["b"] > 186))
    fit = FITTERS[fitter](f"y ~ {terms}", data)
    assert fit.stats.n_dropped
    for rows in (data.iloc[::-7], data.dropna().head(1), data[data["x"].isna()]):
        assert_allclose(fit.predict(rows), fit.fitted_values[rows.index])


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize(
    ("offsets", "argument", "expected"),
    [
        ("offset(log(b))", "a", "offsets"),
        ("offset(log(b))", "array", "offsets"),
        ("offset(a) + offset(log(b))", None, "offsets"),
        ("offset(a)", "a", "twice"),
    ],
)
def test_offsets_add_up_as_in_glm(fitter, offsets, argument, expected, data, in_r):
    offset = data["a"].to_numpy() if argument == "array" else argument
    # A smooth that is shrunk to nothing leaves glm's model. gamm cannot fix one, and needs none.
    idle = "" if fitter == "gamm" else " + s(g, bs='re', sp=1e12)"
    more = {"random": {"one": "~1"}} if fitter == "gamm" else {}
    data = data.assign(one="all", **{"(offset)": data["a"]})
    fit = FITTERS[fitter](f"y ~ x + {offsets}{idle}", data, family="poisson", offset=offset, **more)
    assert_allclose(fit.coefficients["estimate"], in_r[expected][0], rtol=1e-5)
    assert_allclose(fit.predict(data), in_r[expected][1], rtol=1e-5)


def test_offsets_add_up_in_each_formula(data):
    data = data.eval("c = z / 999").eval("both = a + c")
    apart, summed = (
        gam([f"y ~ x + {offsets}", f"~ {offsets}"], data, family="gaulss")
        for offsets in ("offset(a) + offset(c)", "offset(both)")
    )
    assert_same_bits(apart.predict_all(data), summed.predict_all(data))


@pytest.mark.parametrize("fitter", ["gam", "discrete", "gamm"])
@pytest.mark.parametrize("groups", ["u, v", "v, u", "v, t, u"])
def test_effects_of_several_factors_carry_their_own_labels(fitter, groups):
    random = np.random.default_rng(1)
    levels = {"u": "cab", "v": "ywzx", "t": "qp"}
    rows = pd.DataFrame({name: random.choice(list(one), 300) for name, one in levels.items()})
    rows["v"] = pd.Categorical(rows["v"], list(levels["v"]))
    truth = rows["u"].map({"a": -10, "b": 0, "c": 10})
    rows["y"] = truth + random.normal(0, 0.1, 300)
    fit = FITTERS[fitter](f"y ~ s({groups}, bs='re')", rows)
    (label,) = fit.smooths.index
    for table in (fit.group_effects[label], fit.smooth_effect(label)):
        found = rows.astype({"v": str}).join(table, on=table.index.names)
        alone = fit.predict_interval(rows, terms=label)
        assert_allclose(found[["estimate", "std_error"]], alone[["estimate", "std_error"]])
        assert_allclose(found["estimate"], truth, atol=1)


@pytest.mark.parametrize("fitter", ["gam", "discrete"])
def test_two_smooths_of_one_variable_are_told_apart(fitter, data):
    fit = FITTERS[fitter]("y ~ s(x, k=3) + s(x, bs='cc', k=5)", data)
    assert list(fit.predict_terms(data)) == ["s(x)", "s(x).1"]
    for label, curve in fit.effects.items():
        alone = fit.predict(curve.index.to_frame(), terms=label)
        assert_allclose(alone, curve["estimate"], atol=1e-9)


def test_random_effects_take_a_matrix_of_groups(data, in_r):
    groups = np.column_stack([data["g"], data["g"][::-1]])
    objects = {"fac": groups, "L": data[["x", "a"]].to_numpy()}
    fit = gam("y ~ s(fac, by=L, bs='re')", data, objects=objects)
    assert_same_bits(fit.all_coefficients, in_r["matrix"][0])
    assert_same_bits(
        fit.group_effects["s(fac):L"].loc[list("abcd"), "estimate"], in_r["matrix"][0][1:]
    )
    first = {name: matrix[:2] for name, matrix in objects.items()}
    assert_allclose(fit.predict(data.head(2), objects=first), in_r["matrix"][1][:2])


@pytest.mark.locked_r
def test_each_row_can_have_its_own_family():
    setup = """library(mgcv); cars <- transform(mtcars, fin = am + 1)
        fit <- gam(cbind(carb, fin) ~ s(wt), gfam(list(poisson, gaussian)), cars)"""
    predicted = "as.vector(predict(fit, cars[9:1, ], type = 'response'))"
    in_r = r_values(setup, {"coefficients": "unname(coef(fit))", "predicted": predicted})
    cars = dataset("datasets", "mtcars").eval("fin = am + 1")
    fit = gam("cbind(carb, fin) ~ s(wt)", cars, family="gfam(list(poisson, gaussian))")
    assert_same_bits(fit.all_coefficients, in_r["coefficients"])
    assert_same_bits(
        fit.predict(cars[["wt", "fin"]].iloc[8::-1], type="response"), in_r["predicted"]
    )


def test_unused_levels_can_be_kept(data, in_r):
    data = data.assign(g=pd.Categorical(data["g"], list("abcde")))
    fit = gam("y ~ s(g, bs='re')", data, drop_unused_levels=False)
    assert_same_bits(fit.all_coefficients, in_r["unused"])
    kept = bam("y ~ s(g, bs='re')", data, drop_unused_levels=False)
    assert list(kept.group_effects["s(g)"].index) == list("abcde")


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (gam, {"para_pen": {"zz": [np.eye(1)]}}, "para_pen names 'zz'"),
        (bam, {"ar_start": np.arange(120) % 9 == 0}, "ar_start needs rho"),
        (bam, {"rho": 0.5, "family": "poisson"}, "rho needs a Gaussian model or discrete"),
        (gamm, {"method": "REML", "family": "poisson"}, "cannot use REML"),
    ],
)
def test_arguments_that_mgcv_would_ignore_are_refused(function, options, message, data):
    with pytest.raises(ValueError, match=message):
        function("y ~ s(x, k=4) + z", data, **options)


@pytest.mark.parametrize("fitter", ["gam", "gamm"])
def test_a_file_without_rows_shows_no_row_and_still_plots(fitter, tmp_path):
    random = np.random.default_rng(1)
    rows = pd.DataFrame(random.uniform(20, 60, (201, 6)), columns=[*"xuvabc"])
    rows.loc[0, ["x", "u", "v"]] = 104.123456
    rows = rows.assign(id=np.arange(201) % 20).astype({"id": "category"})
    rows["y"] = np.sin(rows["x"] / 20) + rows["id"].cat.codes / 9 + random.normal(0, 0.3, 201)
    formula = "y ~ s(x, k=5) + s(u, v, k=6) + s(a, b, c, k=12) + s(id, bs='re')"
    fit = FITTERS[fitter](formula, rows)
    fit.save(tmp_path / "fit", include_rows=False)
    loaded = rb.load(tmp_path / "fit")
    assert list(loaded.effects) == list(fit.effects)
    for label, table in loaded.effects.items():
        assert table.notna().all(axis=None)
        grid = table.index.to_frame(index=False)
        assert not np.isin(grid, rows[list("xuvabc")]).any()
        expected = fit.predict(grid.fillna({"c": rows["c"].median()}), terms=label)
        assert_allclose(table["estimate"], expected, atol=0.01)
    assert loaded.effects["s(u,v)"].index.to_frame().max(axis=None) < 75
    assert list(loaded.all_coefficients.isna()) == list(
        fit.all_coefficients.index.str[:5] == "s(id)"
    )
    assert all(ax.has_data() for ax in loaded.plot())
