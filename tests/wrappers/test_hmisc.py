import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rbridge as rb
from rbridge.hmisc import areg_impute
from rbridge.modeling import backtick
from tests.support import (
    HOSTILE_NAMES,
    ROOT,
    assert_same_bits,
    dataset,
    r_values,
    reference,
    rscript,
)

AIR = "~ Ozone + Solar.R + Wind + Temp"
LIVER = "~ chol + copper + stage + ascites + age + I(bili) + sex"
CLOSEST = {"match": "closest"}
CASES = {
    "defaults": (AIR, "air", {}),
    "liver": (LIVER, "pbc", {"n_impute": 3}),
    "closest": (LIVER, "pbc", CLOSEST | {"n_impute": 2}),
    "paper": (AIR, "air", CLOSEST | {"pmmtype": 2, "tlinear": False}),
    "kclosest": (AIR, "air", {"match": "kclosest", "pmmtype": 3, "nk": 4}),
    "five_closest": (AIR, "air", {"match": "kclosest", "kclosest": 5, "nk": 0}),
    "regression": ("~ wt.loss + ph.ecog + time + sex", "lung", {"type": "regression"}),
    "normpmm": ("~ meal.cal + age + sex", "lung", CLOSEST | {"type": "normpmm"}),
    "one_incomplete": ("Ozone ~ Wind", "air", CLOSEST),
    "burnin": ("~ Ozone + Wind", "air", CLOSEST | {"burnin": 3}),
    "group": ("~ . - Month - Day", "air", CLOSEST | {"group": "Month"}),
    "knots": ("~ Ozone + Wind + Temp", "air", {"nk": [0, 3], "fweighted": 0.6, "r_args": {"B": 5}}),
    "constraint": (AIR, "air", CLOSEST | {"constraint": {"Ozone": "abs(d$Temp - r$Temp) < 5"}}),
    "flchain": (
        "~ creatinine + age + kappa + ratio + sex",
        "flchain",
        CLOSEST | {"n_impute": 2, "boot_method": "approximate bayesian"},
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore:Weighted matching found no donor")


def load(name):
    if name == "air":
        return dataset("datasets", "airquality")
    data = dataset("survival", name)
    if name == "flchain":
        data["ratio"] = data["kappa"] / data["lambda"]
    if name == "lung":
        data["ph.ecog"] = data["ph.ecog"].clip(upper=2).astype("category")
    return data.astype({"stage": "category"}) if name == "pbc" else data


def as_numbers(imputed):
    return imputed.apply(lambda c: c.cat.codes + 1 if c.dtype == "category" else c).astype(float)


@pytest.fixture(scope="module")
def stock():
    return reference("hmisc")


@pytest.fixture
def air():
    return load("air")


@pytest.mark.parametrize("case", CASES)
def test_equals_stock_hmisc(case, stock):
    formula, data, settings = CASES[case]
    result = areg_impute(formula, load(data), **settings, far_recipients="first", seed=7)
    expected = stock[case]
    assert list(result.imputed) == list(expected["imputed"]) == list(result.r_squared.index)
    for name, values in expected["imputed"].items():
        assert_same_bits(as_numbers(result.imputed[name]), values)
    assert_same_bits(result.r_squared, expected["r_squared"])
    assert_same_bits(result.variables["df"], expected["df"])
    for name, table in (expected["resampling"] or {}).items():
        assert_same_bits(result.resampling[name], table)


def test_an_omitted_burnin_is_not_the_documented_three(stock):
    omitted, three = (stock[case]["imputed"]["Ozone"] for case in ("one_incomplete", "burnin"))
    assert not np.array_equal(omitted, three)


def test_sorted_searches_give_hmiscs_donors_and_random_state():
    found = reference("hmisc_donors", ROOT / "r_scripts/wrappers/hmisc")
    assert_same_bits(found["ours"], found["stock"])


def test_only_the_listed_far_cells_differ_from_r(stock):
    with pytest.warns(rb.RWarning, match="got the closest donor"):
        result = areg_impute(LIVER, load("pbc"), n_impute=3, seed=7)
    far = result.far_recipients
    assert len(far) and (far["first"] != far["closest"]).any()
    for name in ("chol", "copper", "ascites"):
        expected = pd.DataFrame(stock["liver"]["imputed"][name], result.missing_rows[name])
        for cell in far[far["variable"] == name].itertuples():
            assert expected.loc[cell.row, cell.imputation] == cell.first
            expected.loc[cell.row, cell.imputation] = cell.closest
        assert_same_bits(result.imputed[name], expected)


def test_a_far_recipient_gets_the_closest_donor_and_not_the_first():
    x = np.r_[np.arange(60.0), 500]
    data = pd.DataFrame({"x": x, "y": np.r_[x[:-1] + np.sin(x[:-1]), np.nan]})
    ours = areg_impute("~ y + I(x)", data, seed=1)
    in_r = areg_impute("~ y + I(x)", data, far_recipients="first", seed=1)
    assert (ours.imputed["y"] == data["y"][59]).all(axis=None)
    assert (in_r.imputed["y"] == data["y"][0]).all(axis=None)
    assert "first donor" in in_r.warnings[0]


def test_completed_keeps_the_index_other_columns_and_dtypes(air):
    def holed(values, first):
        return values.mask(np.isin(np.arange(len(air)), [first, first + 40, first + 80]))

    data = air.assign(
        single=holed(air["Wind"].astype("float32"), 1),
        flag=holed((air["Temp"] > 80).astype("boolean"), 2),
        text=holed(air["Day"].map(lambda day: ["b", "A", "c"][day % 3]).astype(object), 3),
        band=holed(pd.cut(air["Day"], [-9, 0, 10, 20, 31]), 4),
        when=holed(pd.Timestamp("2020-01-01") + pd.to_timedelta(air["Temp"], unit="D"), 5),
        unused=[{"odd": dt.time(1)}] * len(air),
    ).set_axis(["same", "labels", "again"] * 51)
    before = data.copy()
    formula = "~ Ozone + single + flag + text + band + when"
    result = areg_impute(formula, data, n_impute=2, burnin=0, match="closest", seed=1)
    pd.testing.assert_frame_equal(data, before)
    data.iloc[0, 0] = 999
    assert len(result) == len(list(result)) == 2
    for frame in result:
        pd.testing.assert_series_equal(frame.dtypes, before.dtypes)
        pd.testing.assert_index_equal(frame.index, before.index)
        for name in before:
            seen = before[name].notna().to_numpy()
            pd.testing.assert_series_equal(frame[name][seen], before[name][seen])
            assert name not in result.imputed or frame[name].isin(before[name][seen]).all()
        assert frame["Solar.R"].isna().sum() == 7
    assert len(result.plot()) == 6
    with pytest.raises(IndexError, match="0 to 1"):
        result.completed(2)


def test_text_is_imputed_as_its_categorical_is(air):
    text = pd.Series(np.where(air["Temp"] > 80, "Warm", "cold")).mask(air["Day"] == 3)
    as_text, as_category = (
        areg_impute("~ day + Temp", air.assign(day=day), match="closest", seed=1).completed(0)
        for day in (text, pd.Categorical(text, ["cold", "unused", "Warm"]))
    )
    assert list(as_text["day"]) == list(as_category["day"])
    assert (as_text["day"] == np.where(air["Temp"] > 80, "Warm", "cold")).mean() > 0.99


def test_regression_turns_whole_numbers_into_floats(air):
    result = areg_impute("~ Ozone + Temp", air, type="regression", seed=1)
    assert result.completed(0)["Ozone"].dtype == "Float64"
    assert (result.completed(0)["Ozone"] % 1 != 0).any()


def test_hostile_names_and_polars_give_the_same_numbers(air, stock):
    names = dict(zip(air.columns, HOSTILE_NAMES, strict=True))
    quoted = [backtick(name) for name in HOSTILE_NAMES]
    data = pl.from_pandas(air.rename(columns=names))
    constraint = {names["Ozone"]: f"abs(d${quoted[3]} - r${quoted[3]}) < 5"}
    formula = "~" + "+".join(quoted[:4])
    result = areg_impute(formula, data, match="closest", constraint=constraint, seed=7)
    filled = result.completed(4)[names["Solar.R"]][air["Solar.R"].isna()]
    assert_same_bits(filled, stock["constraint"]["imputed"]["Solar.R"][:, 4])
    assert list(result.variables.index) == list(HOSTILE_NAMES[:4])
    result.plot()[0].figure.canvas.draw()


@pytest.mark.parametrize("others", [range(1, 10), [-4, -3, -2, -1, 1, 2, 3, 4, 5]])
def test_a_column_of_mostly_zeros_is_told_to_stay_linear(others):
    draws = np.random.default_rng(1)
    data = pd.DataFrame(draws.normal(size=(200, 2)), columns=["y", "x"])
    data = data.assign(y=data["y"].mask(data.index < 20), b=np.r_[np.zeros(191), others])
    for seed in (1, 2, 3):
        with pytest.raises(ValueError, match=r"Write it as I\(b\)"):
            areg_impute("~ y + x + b", data, seed=seed)
    assert areg_impute("~ y + x + I(b)", data, seed=1).completed(0)["y"].notna().all()


def test_text_in_constraints_and_functions_of_complete_columns_are_rs(air):
    air["name"] = air["Month"].map({5: "may", 6: "June", 7: "july", 8: "Aug", 9: "sept"})
    rank = "c(may = 1, June = 2, july = 3, Aug = 4, sept = 5)"
    cases = {
        ("~ Ozone + Temp + name", "d$name >= r$name"),
        ("~ Ozone + Temp + name", f"{rank}[d$name] <= {rank}[r$name]"),
        ("~ Ozone + Temp + name", 'startsWith(d[["name"]], substr(r$name, 1, 1))'),
        ("~ Ozone + I(log(Temp + 1)) + factor(Month) + nchar(name)", "d$Ozone > 0"),
    }
    expected = r_values(
        "air <- transform(airquality, name = c('may', 'June', 'july', 'Aug', 'sept')[Month - 4])",
        {
            (formula, rule): f"set.seed(1); Hmisc::aregImpute({formula}, air, n.impute = 1, "
            f"constraint = list(Ozone = expression({rule})))$imputed$Ozone"
            for formula, rule in cases
        },
    )
    options = {"n_impute": 1, "far_recipients": "first", "seed": 1}
    for formula, rule in cases:
        ours = areg_impute(formula, air, constraint={"Ozone": rule}, **options)
        assert_same_bits(ours.imputed["Ozone"], expected[formula, rule])
    odd = air.rename(columns={"name": "é"})
    ours = areg_impute(
        "~ Ozone + Temp + é", odd, constraint={"Ozone": 'd$é >= r[["é"]]'}, **options
    )
    assert_same_bits(ours.imputed["Ozone"], expected["~ Ozone + Temp + name", "d$name >= r$name"])


def test_complete_data_comes_back_unchanged(air):
    pd.testing.assert_frame_equal(areg_impute("~ Wind + Temp", air).completed(4), air)


@pytest.mark.parametrize(
    ("coding", "cause"),
    [
        (lambda month: month.astype("category"), "never observed where 'psu' is '6'"),
        (lambda month: (month == 6).astype(int), "never observed where 'psu' is 1"),
        (lambda month: month, "spline would treat those whole numbers as amounts"),
    ],
)
def test_wholly_missing_clusters_are_refused_in_any_coding(air, coding, cause):
    data = air.assign(Ozone=air["Ozone"].mask(air["Month"] == 6), psu=coding(air["Month"]))
    with pytest.raises(ValueError, match=f"{cause}.*cluster="):
        areg_impute("~ Ozone + Temp + psu", data)


@pytest.mark.parametrize(
    ("formula", "settings", "cause"),
    [
        ("~ Ozone + Tmp", {}, "nearest is 'Temp'"),
        ("~ log(Ozone) + Temp", {}, "Compute anything else as a column"),
        ("~ Ozone + Temp * Wind", {}, "additive"),
        ("~ Ozone", {}, "at least two"),
        ("~ . - Tmp", {}, "takes away 'Tmp'"),
        ("~ Ozone + one", {}, "'one' is constant"),
        ("~ Ozone + none", {}, "'none' is missing throughout"),
        ("~ Ozone + endless", {}, "'endless' holds infinite"),
        ("~ Ozone + Temp + few", {}, r"most tied is 'few'. Write it as I\(few\)"),
        ("~ Ozone + Temp + few", {"nk": 4}, "most tied is 'few'"),
        ("~ Ozone + Temp + rare", {"n_impute": 30}, "missed a rare level of 'rare'"),
        ("~ Ozone + log(Temp) + I(Temp)", {}, "two terms in 'Temp'"),
        ("~ Ozone + I(Temp - Day)", {}, "Each names one column"),
        ("~ Ozone + sqrt(Temp - 60)", {}, "gives missing values"),
        ("~ Ozone + I(Temp)", {"constraint": {"Ozone": "d$Temp > r$Temp"}}, "plain term"),
        (AIR, {"constraint": {"Ozone": "!any(d$Day > 1) | d$Temp > 1"}}, "names 'Day'"),
        (AIR, {"type": "regression", "match": "closest"}, "match has no effect"),
        (AIR, {"type": "regression", "pmmtype": 2}, "pmmtype has no effect"),
        (AIR, {"type": "normpmm", "boot_method": "approximate bayesian"}, "has no effect"),
        (AIR, {"pmmtype": 3, "boot_method": "simple"}, "always uses"),
        (AIR, {"n_impute": 0}, "n_impute must be"),
        (AIR, {"nk": 2}, "nk must be 0 or"),
        (AIR, {"match": "nearest"}, "match must be one of"),
        (AIR, {"kclosest": 4}, "no effect without match='kclosest'"),
        (AIR, {"group": [1, 2]}, "group has 2 values"),
        (AIR, {"r_args": {"tolerence": 1}}, "nearest is 'tolerance'"),
    ],
)
def test_bad_input_names_its_cause(air, formula, settings, cause):
    rare = pd.Categorical(air.index == 0)
    data = air.assign(one=1, none=np.nan, endless=np.inf, few=air["Day"] % 3, rare=rare)
    with pytest.raises(ValueError, match=cause):
        areg_impute(formula, data, **settings, seed=1)


@pytest.mark.parametrize(
    ("code", "message"),
    [("list()[[1]]", "subscript out of bounds"), ("if (NA + 1 > 0) 1", "missing value where")],
)
def test_an_error_of_the_kind_that_ties_give_is_not_put_down_to_them(air, code, message):
    with pytest.raises(rb.RError, match=message):
        areg_impute(AIR, air, r_args={"tolerance": rb.RCode(code)}, seed=1)


@pytest.mark.filterwarnings("error:Weighted matching will compare")
def test_hours_of_weighted_matching_are_announced_first():
    data = pd.DataFrame({"x": np.arange(250_000.0)}).eval("y = x")
    data.loc[::2, "y"] = np.nan
    with pytest.raises(rb.RWarning, match="15,625,000,000 pairs"):
        areg_impute("~ x + y", data)


def test_no_rows_are_refused(air):
    with pytest.raises(ValueError, match="no rows"):
        areg_impute(AIR, air.head(0))


def test_exported_script_passes_kclosest(air, stock, tmp_path):
    result = areg_impute(AIR, air, match="kclosest", kclosest=5, nk=0, seed=7)
    script = result.export_script(tmp_path)
    script.write_text(script.read_text() + 'cat("\\n", fit$imputed$Ozone[, 5])')
    printed = rscript(script, cwd=tmp_path).splitlines()[-1].split()
    assert_same_bits(printed, stock["five_closest"]["imputed"]["Ozone"][:, 4])


def test_from_r_adopts_an_authors_imputations(air, stock):
    with rb.Workspace() as r:
        r.run("set.seed(7); f <- ~ Ozone + Solar.R + Wind + Temp")
        r.run("fit <- Hmisc::aregImpute(f, airquality, pr = FALSE)")
        r.run("logged <- Hmisc::aregImpute(~ log(Ozone) + Temp, airquality, pr = FALSE)")
        model, logged = r["fit"], r["logged"]
    expected = stock["defaults"]["imputed"]["Ozone"]
    assert_same_bits(
        rb.hmisc.from_r(model, air).completed(2)["Ozone"][air["Ozone"].isna()], expected[:, 2]
    )
    bare = rb.hmisc.from_r(model)
    assert_same_bits(bare.imputed["Ozone"], expected)
    with pytest.raises(ValueError, match="holds no data"):
        bare.completed(0)
    with pytest.raises(ValueError, match="same order"):
        rb.hmisc.from_r(model, air[::-1])
    with pytest.raises(ValueError, match="a function of 'Ozone'"):
        rb.hmisc.from_r(logged, air)
