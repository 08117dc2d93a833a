"""Data as people have it, through the machinery that every wrapper shares."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rbridge as rb
from rbridge.convert.formula import variables
from rbridge.modeling import backtick
from rbridge.stats import lm
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset


@pytest.fixture
def data():
    cars = dataset("datasets", "mtcars").reset_index(drop=True)
    return pd.DataFrame({"y": cars.mpg, "x": cars.hp, "g": np.where(cars.am, "Treated", "control")})


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ s(x, bs = 'cr', k = 1e1, by = g) + I(z == 2L)", ["y", "x", "g", "z"]),
        ("`a b` ~ splines::ns(`c\\`d`, 3) + . - x.1 # note", ["a b", "c`d", ".", "x.1"]),
        ('y ~ I(x %in% c(\'u\', "v\\"w", NA, TRUE)) + größe', ["y", "x", "größe"]),
    ],
)
def test_variables_of_a_formula(formula, expected):
    assert variables(formula) == expected


def test_text_levels_are_in_rs_english_order(data):
    assert list(lm("y ~ g", data).coefficients.index) == ["(Intercept)", "gTreated"]


def test_any_storage_gives_the_same_fit(data):
    clean = lm("y ~ x + g", data, seed=1)
    odd_elsewhere = data.assign(notes=[{}] * 32, big=2**62, dup=1).rename(columns={"dup": "big"})
    for other in (
        data.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(data),
        odd_elsewhere,
    ):
        assert_same_bits(lm("y ~ x + g", other).coefficients, clean.coefficients)
    assert lm("y ~ x + g", odd_elsewhere, seed=1) == clean


@pytest.mark.parametrize("name", [*HOSTILE_NAMES, "if", "1st", "TRUE"])
def test_odd_names_and_levels_come_back_unchanged(name, data):
    odd = data.assign(g=np.where(data.g == "Treated", f"z{name}", "a")).rename(columns={"x": name})
    fit = lm(f"y ~ log({backtick(name)}) + g", odd)
    assert list(fit.coefficients.index) == ["(Intercept)", f"log({name})", f"gz{name}"]
    assert_same_bits(fit.predict(odd), lm("y ~ log(x) + g", data).predict(data))
    assert backtick(name) in fit.provenance.call
    assert list(lm("y ~ .", odd).coefficients.index)[1] == name


def test_index_labels_rows_and_dropped_rows_are_nan(data):
    data = data.set_axis(["a", "b"] * 16)
    data.iloc[[0, 31], 1] = np.nan
    fit = lm("y ~ .", data)
    assert list(fit.coefficients.index) == ["(Intercept)", "x", "gTreated"]
    assert (fit.stats.n_obs, fit.stats.n_dropped) == (30, 2)
    assert "missing values: 2" in repr(fit)
    for values in (fit.fitted_values, fit.residuals, fit.predict(data)):
        assert values.index.equals(data.index)
        assert list(np.flatnonzero(values.isna())) == [0, 31]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["1,5", "12", "?", "3"], "mostly numbers \\('1,5', '12', '\\?'\\).*pd.to_numeric"),
        (["male", "Male", "f", "f"], "'Male' and 'male', which differ only in case"),
        (["male ", "male", "f", "f"], "'male' and 'male ', which differ only in case or spaces"),
    ],
)
def test_ambiguous_text_is_refused_but_a_categorical_is_meant(values, words, data):
    data["g"] = values * 8
    with pytest.raises(ValueError, match=f"Column 'g'.*{words}"):
        lm("y ~ g", data)
    assert len(lm("y ~ g", data.astype({"g": "category"})).coefficients) == len(set(values))


@pytest.mark.parametrize("name", ["T", "time", "df", "letters"])
def test_rs_own_objects_never_stand_in_for_a_column(name, data):
    with pytest.raises(ValueError, match=f"no column '{name}'. The nearest is '{name}_'"):
        lm(f"y ~ {name}", data.assign(**{f"{name}_": 1}))


def test_errors_name_the_cause(data):
    with pytest.raises(ValueError, match="write the column 'horse power' as `horse power`"):
        lm("y ~ horse power", data.rename(columns={"x": "horse power"}))
    with pytest.raises(ValueError, match="More than one column of data is named 'x'"):
        lm("y ~ x", data[["y", "x", "x"]])
    with pytest.raises(ValueError, match="no rows"):
        lm("y ~ x", data.iloc[:0])
    with pytest.raises(ValueError, match="Column 'x' is missing in 32 of 32"):
        lm("y ~ x", data.assign(x=np.nan))
    with pytest.raises(ValueError, match="Column 'x' holds inf"):
        lm("y ~ x", data.assign(x=data.x.replace(110, np.inf)))
    with pytest.raises(ValueError, match="'g' has only one level, 'a'"):
        lm("y ~ g", data.assign(g="a"))
    with pytest.raises(TypeError, match="formula comes first"):
        lm(data, "y ~ x")


def test_weights_are_matched_by_label_and_not_confused_with_a_column(data):
    expected = lm("y ~ g", data, weights="x").coefficients
    assert_same_bits(lm("y ~ g", data, weights=data.x[::-1]).coefficients, expected)
    named_alike = data.rename(columns={"y": "weights"})
    assert_same_bits(lm("weights ~ g", named_alike, weights=data.x).coefficients, expected)
    with pytest.raises(ValueError, match="index differs"):
        lm("y ~ g", data, weights=data.x.set_axis(range(1, 33)))


def test_new_data_is_coded_as_the_old(data):
    fit = lm("y ~ x + g", data)
    one_row = data.iloc[[0]].astype({"g": "category", "x": "Int16"})[["g", "x"]]
    assert fit.predict(one_row)[0] == fit.predict(data)[0]
    assert fit.predict(data.assign(x=None)).isna().all()
    with pytest.raises(ValueError, match="'g' holds the level 'placebo'"):
        fit.predict(data.assign(g="placebo"))
    with pytest.raises(TypeError, match="'x' was of kind 'number'"):
        fit.predict(data.astype({"x": str}))
    with pytest.raises(ValueError, match=r"'factor\(x\)' holds the level '1'"):
        lm("y ~ factor(x)", data).predict(data.assign(x=1))


def test_warnings_stay_on_the_result(data):
    with pytest.warns(rb.RWarning, match="NaNs produced"):
        fit = lm("y ~ sqrt(x - 100)", data)
    assert fit.warnings == ("NaNs produced",)
    assert "Warning: NaNs produced" in repr(fit)


def test_a_drawn_seed_is_recorded(data):
    fit = lm("y ~ jitter(x)", data)
    assert lm("y ~ jitter(x)", data, seed=fit.provenance.seed) == fit != lm("y ~ jitter(x)", data)


def test_export_overwrites_nothing(data, tmp_path):
    (tmp_path / "analysis.R").write_text("mine")
    with pytest.raises(FileExistsError):
        lm("y ~ x", data).export_script(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_subtracted_column_blocks_neither_fit_nor_prediction(data):
    fit = lm("y ~ . - id - notes", data.assign(id=data.index.astype(str), notes=[{}] * 32))
    assert_same_bits(fit.predict(data), lm("y ~ x + g", data).predict(data))


def test_a_comment_does_not_swallow_the_offset(data):
    fit = lm("y ~ g # the main model", data, offset="x")
    assert_same_bits(
        fit.coefficients["estimate"], lm("I(y - x) ~ g", data).coefficients["estimate"]
    )


def test_odd_names_work_in_r_args_calls_and_anova(data):
    odd = data.rename(columns={"g": "my g", "y": "my y"})[["x", "my g", "my y"]]
    fit = lm("`my y` ~ .", odd, r_args={"contrasts": {"my g": "contr.sum"}})
    assert list(rb.call("coef", fit).index) == ["(Intercept)", "x", "my g1"]
    assert_same_bits(rb.call("predict", fit, newdata=odd), fit.predict(odd))
    assert list(rb.stats.anova(lm("`my y` ~ x", odd), fit).table["df_residual"]) == [30, 29]
    with pytest.raises(ValueError, match="models of one outcome"):
        rb.stats.anova(lm("log(`my y`) ~ x", odd), fit)


def test_naive_times_do_not_pass_for_zoned_ones(data):
    data["t"] = pd.to_datetime(data.x, unit="h")
    fit = lm("y ~ t", data.assign(t=data.t.dt.tz_localize("Asia/Tokyo")))
    with pytest.raises(TypeError, match="'zoned time' in the fit"):
        fit.predict(data)


def test_warnings_that_quote_rows_are_capped_and_stay_out_of_a_file_without_rows(data, tmp_path):
    with pytest.warns(rb.RWarning):
        fit = rb.stats.glm("y ~ x", data.assign(y=np.arange(32) + 0.123), family="poisson")
    assert (fit.warnings[0], fit.warnings[-1]) == (
        "non-integer x = 0.123000",
        "R gave 12 more warnings.",
    )
    fit.save(tmp_path / "fit.rbridge", include_rows=False)
    assert "123000" not in rb.load(tmp_path / "fit.rbridge").model_dump_json()
