"""Predictors and outcomes against a plain loop over people, and what bad registers lead to."""

import random
import tracemalloc
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest
from scipy import sparse

from rbridge.errors import RWarning
from rbridge.methods import registry
from rbridge.methods.registry import tables

ICD = ["S720", "S7211", "S723", "S525", "T08", "T089", "E11", "E119", "D509", "Z038", "Z031", "Z76"]
ATC = ["H02AB06", "H02AA02", "N05CF01", "N05BA01", "N02AA01", "A10BA02"]
SURGERY = ["KNFB20", "KNFJ4", "KNFJ91", "KNFJ30", "KJAB30"]
FRACTURES = ("S120", "S121", "S122", "S220", "S221", "S320", "T08", "S422", "S423")
FRACTURES += ("S720", "S721", "S722", "S525", "S526")
LISTS = {
    "osteoporosis_drugs": ["H02AB", "L02BG"],
    "fall_drugs": {"sedatives": ["N05B", "N05CF"], "nervous": "N0"},
    "exclude_codes": ["Z038", "Z7"],
}
PAPER = (date(2003, 1, 1), date(2018, 1, 1), date(2019, 1, 1), date(1973, 1, 1))


def generate(seed, start, index, end, born):
    """Registers in which half of all dates lie on or beside a boundary."""
    rng = random.Random(seed)

    def day():
        if rng.random() < 0.5:
            return rng.choice([start, index, end]) + timedelta(rng.randint(-1, 1))
        low = rng.choice([start, index])
        return low + timedelta(rng.randint(-30, (end - low).days + 30))

    people = [
        {
            "person_id": person,
            "sex": rng.choice("FM"),
            "birth_date": born - timedelta(rng.choice([-1, 0, 1, rng.randint(2, 18000)])),
            **{
                column: day() if rng.random() < 0.25 else None
                for column in ("immigration_date", "emigration_date", "death_date")
            },
        }
        for person in rng.sample(range(10_000), 400)
    ]
    frames = {"people": pd.DataFrame(people)}
    for name, codes in {"diagnoses": ICD, "redemptions": ATC, "procedures": SURGERY}.items():
        rows = [(rng.choice(people)["person_id"], rng.choice(codes), day()) for _ in range(3000)]
        frames[name] = pd.DataFrame(rows, columns=["person_id", "code", "date"])
    return frames


def per_person(frames, start, index, end):
    expected = {}
    records = {name: list(frames[name].itertuples(index=False)) for name in frames}
    for p in records["people"]:
        age = index.year - p.birth_date.year
        age -= (index.month, index.day) < (p.birth_date.month, p.birth_date.day)
        moves = [(p.immigration_date, 0, "in"), (p.emigration_date, 1, "out")]
        moves = sorted(move for move in moves if move[0])
        past = [m for m in moves if m[0] < index or (m[0] == index and m[2] == "in")]
        resident = past[-1][2] == "in" if past else not moves or moves[0][2] == "out"
        if not resident or (p.death_date and p.death_date < index):
            continue
        own = {
            name: [(r.code, r.date) for r in records[name] if r.person_id == p.person_id]
            for name in ("diagnoses", "redemptions", "procedures")
        }
        x = {}
        for table in ("diagnoses", "redemptions"):
            for code, when in own[table]:
                if not start <= when < index:
                    continue
                days = (index - when).days
                values = {}
                if table == "diagnoses" and code != "Z038" and code[:2] != "Z7":
                    values["dx:" + code[:3]] = days
                if table == "redemptions":
                    values["proxy:" + code[:4]] = days
                    if code[:5] == "H02AB":
                        values["osteoporosis:H02AB"] = days
                    recency = (index.year - start.year) * 365.25 - days
                    if code[:4] == "N05B" or code[:5] == "N05CF":
                        values["fall:sedatives"] = recency
                    if code[:2] == "N0":
                        values["fall:nervous"] = recency
                for name, value in values.items():
                    x[name] = max(x.get(name, 0), value)
        exits = [p.death_date] + [m[0] for m in moves if m not in past and m[2] == "out"]
        last = min([end - timedelta(1), *filter(None, exits)])
        seen = {name: [r for r in own[name] if index <= r[1] <= last] for name in own}
        hips = [when for code, when in seen["diagnoses"] if code[:4] in ("S720", "S721", "S722")]
        operations = [
            when
            for code, when in seen["procedures"]
            if code[:4] == "KNFB" or (code[:4] == "KNFJ" and code[4] >= "4")
        ]
        expected[p.person_id] = {
            "age": age,
            "sex": p.sex,
            "incomplete_lookback": bool(p.immigration_date and start < p.immigration_date <= index),
            "mof": any(code.startswith(FRACTURES) for code, _ in seen["diagnoses"]),
            "hip": bool(hips and operations),
            "prompt": any(abs((a - b).days) <= 1 for a in hips for b in operations),
            **x,
        }
    return pd.DataFrame.from_dict(expected, orient="index").fillna(0)


def build(frames, **options):
    frames = dict(frames)
    return registry.build_cohort(frames.pop("people"), **frames, **(LISTS | options))


def assert_same(actual, expected):
    assert list(actual.predictors.index) == list(expected.predictors.index)
    assert (actual.x != expected.x).nnz == 0
    np.testing.assert_array_equal(actual.outcomes, expected.outcomes)
    np.testing.assert_array_equal(actual.people, expected.people)


@pytest.fixture(scope="module")
def frames():
    return generate(0, *PAPER)


@pytest.fixture(scope="module")
def clean(frames):
    return build(frames)


@pytest.mark.parametrize(
    ("seed", "dates", "options"),
    [
        (1, PAPER, {}),
        (2, PAPER, {}),
        (
            3,
            (date(2013, 2, 28), date(2016, 2, 29), date(2016, 8, 29), date(1966, 2, 28)),
            {
                "index_date": "2016-02-29",
                "min_age": 50,
                "lookback_years": 3,
                "follow_up_years": 0.5,
            },
        ),
    ],
)
def test_equals_a_plain_loop(seed, dates, options, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 257)
    frames = generate(seed, *dates)
    prompt = registry.Outcome(["S720", "S721", "S722"], registry.HIP_FRACTURE.procedures, 1)
    outcomes = {"mof": registry.MAJOR_OSTEOPOROTIC_FRACTURE, "hip": registry.HIP_FRACTURE}
    cohort = build(frames, outcomes=outcomes | {"prompt": prompt}, **options)
    expected = per_person(frames, *dates[:3])
    expected = expected[expected["age"] >= options.get("min_age", 45)]
    expected["osteoporosis:L02BG"] = 0

    assert sparse.issparse(cohort.x)
    assert cohort.x.has_canonical_format
    assert sorted(cohort.people.index) == sorted(expected.index)
    exposures = [cohort.exposure(name) for name in cohort.predictors.index]
    actual = pd.concat([cohort.people, cohort.outcomes, *exposures], axis=1).loc[expected.index]
    assert set(actual.columns) == {*expected.columns, "lookback_years"}
    for column in expected:
        np.testing.assert_array_equal(actual[column], expected[column], err_msg=column)
    assert 0 < expected["prompt"].sum() < expected["hip"].sum() < expected["mof"].sum()


def test_boundary_days_by_hand():
    people = pd.DataFrame({"person_id": range(6), "sex": "F", "birth_date": "1973-01-01"})
    days = ["2002-12-31", "2003-01-01", "2017-12-31", "2018-01-01", "2018-12-31", "2019-01-01"]
    records = pd.DataFrame({"person_id": range(6), "date": days})
    cohort = build(
        {
            "people": people,
            "diagnoses": records.assign(code="S720"),
            "redemptions": records.assign(code="N05CF01"),
        }
    )
    assert list(cohort.exposure("dx:S72")) == [0, 5479, 1, 0, 0, 0]
    assert list(cohort.exposure("fall:sedatives")) == [0, 0, 5477.75, 0, 0, 0]
    assert cohort.outcomes.to_dict("list") == {"mof": [0, 0, 0, 1, 1, 0]}


def test_records_from_the_index_date_on_reach_no_predictor(frames, clean):
    past = {
        name: table[table["date"] < PAPER[1]] if "date" in table else table
        for name, table in frames.items()
    }
    assert (build(past, outcomes={}).x != clean.x).nnz == 0
    vouched = {name: registry.Table(table, complete=True) for name, table in past.items()}
    assert not build(vouched).outcomes.to_numpy().any()


def each_date(convert):
    def change(table):
        dates = [column for column in table if column.endswith("date")]
        return table.assign(**{column: convert(pd.to_datetime(table[column])) for column in dates})

    return change


def untidy_codes(table):
    if "code" not in table:
        return table
    return table.assign(code=[f" {code[:3].lower()}. {code[3:]} " for code in table["code"]])


FORMS = {
    "untidy codes": untidy_codes,
    "late in the day": each_date(lambda d: d + pd.Timedelta("23:59:59")),
    "zoned": each_date(lambda d: d.dt.tz_localize("Etc/GMT-9")),
    "iso text": each_date(lambda d: d.dt.strftime("%Y-%m-%d").fillna("")),
    "categorical": lambda t: each_date(lambda d: d)(t).astype("category"),
    "nullable": lambda t: t.convert_dtypes(),
    "text ids": lambda t: t.assign(person_id=t["person_id"].map("p{}".format)),
    "id as index": lambda t: t.set_index("person_id"),
    "odd index": lambda t: t.set_axis([0] * len(t)),
    "polars": pl.from_pandas,
    "renamed": lambda t: registry.Table(t.rename(columns={"person_id": "p nr"}), person_id="p nr"),
    "day first": lambda t: registry.Table(
        each_date(lambda d: d.dt.strftime("%d/%m/%Y"))(t), date_format="%d/%m/%Y"
    ),
    "numbers": lambda t: registry.Table(
        each_date(lambda d: d.dt.strftime("%Y%m%d").astype(float))(t), date_format="%Y%m%d"
    ),
    "numbers without their leading zero": lambda t: registry.Table(
        each_date(lambda d: d.dt.strftime("%d%m%Y").astype(float))(t), date_format="%d%m%Y"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_data_as_users_have_it(frames, clean, form):
    assert_same(build({name: FORMS[form](table) for name, table in frames.items()}), clean)


def test_parquet_files_folders_and_filtered_datasets(frames, clean, tmp_path):
    # The first file has no dates of death, and so no type for them.
    alive = frames["people"]["death_date"].isna().cummin()
    (tmp_path / "people").mkdir()
    for number, part in enumerate([frames["people"][alive], frames["people"][~alive]]):
        part.to_parquet(tmp_path / "people" / f"{number}.parquet", index=False)
    frames["redemptions"].to_parquet(tmp_path / "redemptions", partition_cols=["code"])
    frames["procedures"].to_parquet(tmp_path / "procedures.parquet", row_group_size=100)
    referrals = frames["diagnoses"].assign(code="C50", type="H")
    pd.concat([frames["diagnoses"].assign(type="A"), referrals]).to_parquet(tmp_path / "d.parquet")
    sources = {
        "people": str(tmp_path / "people"),
        "diagnoses": ds.dataset(tmp_path / "d.parquet").filter(ds.field("type") == "A"),
        "redemptions": tmp_path / "redemptions",
        "procedures": tmp_path / "procedures.parquet",
    }
    assert_same(build(sources), clean)


def test_later_parquet_files_may_have_more_columns_and_wider_types(frames, clean, tmp_path):
    people, diagnoses = frames["people"], frames["diagnoses"]
    alive = people["death_date"].isna().cummin()
    # Past 127 categories, the codes no longer fit the first file's type.
    unknown = diagnoses.iloc[[0] * 200].assign(code=[f"A{n:03}" for n in range(200)])
    unknown["date"] = diagnoses["date"].max()
    parts = {
        "people": [people[alive].drop(columns="death_date"), people[~alive]],
        "diagnoses": [
            part.astype({"code": "category"})
            for part in (diagnoses.iloc[:1], pd.concat([diagnoses.iloc[1:], unknown]))
        ],
    }
    for name, files in parts.items():
        (tmp_path / name).mkdir()
        for number, part in enumerate(files):
            part.to_parquet(tmp_path / name / f"{number}.parquet", index=False)
    assert_same(build(frames | {name: tmp_path / name for name in parts}), clean)


def test_dates_with_too_few_digits_are_not_guessed(frames):
    short = each_date(lambda d: d.dt.strftime("%d%m%y"))(frames["people"])
    with pytest.raises(ValueError, match="four-digit years"):
        build(frames | {"people": registry.Table(short, date_format="%d%m%y")})
    unpadded = registry.Table(frames["diagnoses"].assign(date="1112017"), date_format="%d%m%Y")
    with pytest.raises(ValueError, match=r"unreadable date.*1112017"):
        build(frames | {"diagnoses": unpadded})


def test_memory_follows_the_matrix_and_not_the_records(frames, clean, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 10_000)
    many = frames["diagnoses"].astype({"code": "category", "date": "datetime64[s]"})
    repeats = [many[many["date"] < "2018-01-01"]] * 800
    pd.concat([many, *repeats]).to_parquet(tmp_path / "many.parquet", index=False)
    tracemalloc.start()
    cohort = build(frames | {"diagnoses": tmp_path / "many.parquet"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(cohort, clean)
    assert peak < 2 * cohort.counts["diagnoses", "read"]


def test_the_danish_prefix_is_declared(frames, clean):
    danish = frames | {"diagnoses": frames["diagnoses"].assign(code=lambda t: "D" + t["code"])}
    assert "dx:D50" in clean.predictors.index
    assert_same(build(danish, danish_prefix=True, exclude_codes=["DZ038", "Z7"]), clean)
    for on_invalid in ("raise", "drop"):
        with pytest.raises(ValueError, match="declare it with danish_prefix=True"):
            build(danish, on_invalid=on_invalid)
        with pytest.raises(ValueError, match="expects a D before every"):
            build(frames, danish_prefix=True, on_invalid=on_invalid)


def with_records(frames, rows):
    extra = pd.DataFrame(rows, columns=["person_id", "code", "date"])
    return frames | {"diagnoses": pd.concat([frames["diagnoses"].astype({"date": str}), extra])}


def test_unreadable_dates_are_refused_or_counted(frames, clean):
    person = clean.people.index[0]
    bad = with_records(frames, [(person, "E11", d) for d in ("2017-02-30", "03/04/2015", None)])
    with pytest.raises(ValueError, match="'date' of diagnoses has 3 .* such as '2017-02-30'"):
        build(bad)
    with pytest.warns(RWarning, match="3 record.* in diagnoses with a missing or unreadable date"):
        cohort = build(bad, on_invalid="drop")
    assert cohort.counts["diagnoses", "invalid_date"] == 3
    assert_same(cohort, clean)


def test_records_of_unknown_people_are_counted(frames, clean):
    extra = with_records(frames, [(-1, "C50", "2017-01-01"), (None, "C50", "2017-01-01")])
    with pytest.warns(RWarning, match="2 record.* in diagnoses of people who are not in"):
        cohort = build(extra)
    assert cohort.counts["diagnoses", "unknown_person"] == 2
    assert_same(cohort, clean)


def test_every_row_is_accounted_for(frames, clean):
    for name, table in frames.items():
        assert clean.counts[name]["read"] == clean.counts[name].drop("read").sum() == len(table)


@pytest.mark.parametrize(
    ("table", "change", "error", "message"),
    [
        ("people", lambda t: pd.concat([t, t[:2]]), ValueError, "2 duplicate person_id"),
        ("people", lambda t: t[:0], ValueError, "people has no rows"),
        ("people", lambda t: t.assign(birth_date="?"), ValueError, "400 unreadable date"),
        ("people", lambda t: t.assign(death_date="soon"), ValueError, "'death_date'.*'soon'"),
        ("people", lambda t: t.assign(sex=None), ValueError, "'sex' is missing for 400"),
        ("people", lambda t: t.assign(sex=["f", " "] * 200), ValueError, "sex is missing"),
        ("people", lambda t: t.assign(sex=["f", "F"] * 200), ValueError, "only in case"),
        ("people", lambda t: t.assign(birth_date="2000-01-01"), ValueError, "Nobody is in"),
        ("diagnoses", lambda t: t.astype({"person_id": str}), TypeError, "text in one of"),
        ("diagnoses", lambda t: t.assign(person_id=-1), ValueError, "None of the 3,000"),
        ("diagnoses", lambda t: t.assign(date=17000), TypeError, "numbers such as 17000"),
        ("diagnoses", lambda t: t.assign(code=250.01), ValueError, "must be ICD-10"),
        ("diagnoses", lambda t: t.assign(code=["E11", 1] * 1500), TypeError, "mixes types"),
        ("redemptions", lambda t: t.drop(columns="code"), ValueError, "no column 'code'"),
        ("redemptions", lambda t: [1], TypeError, "must be a data frame"),
    ],
)
def test_bad_tables(frames, table, change, error, message):
    with pytest.raises(error, match=message):
        build(frames | {table: change(frames[table])})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fall_drugs": ["N05*"]}, "not the start of any ATC"),
        ({"exclude_codes": ["Z00-Z99"]}, "not the start of any ICD-10"),
        ({"outcomes": {"hip": ["DS72"]}}, "not the start of any ICD-10"),
        ({"index_date": "01/02/2018"}, "index_date"),
        ({"lookback_years": 0}, "lookback_years"),
        ({"follow_up_years": 0.1}, "whole months"),
    ],
)
def test_bad_settings(frames, options, message):
    with pytest.raises(ValueError, match=message):
        build(frames, **options)


def test_hip_fracture_needs_procedures(frames):
    with pytest.raises(ValueError, match="pass procedures="):
        build(frames | {"procedures": None}, outcomes={"hip": registry.HIP_FRACTURE})


def test_an_empty_register_gives_no_exposure(frames):
    with pytest.warns(RWarning, match="(diagnoses|redemptions) has no rows"):
        cohort = build({name: t if name == "people" else t[:0] for name, t in frames.items()})
    assert cohort.x.nnz == 0
    assert set(cohort.predictors["kind"]) == {"osteoporosis", "fall"}


def test_subset_and_drop(clean):
    women = clean.subset(clean.people["sex"] == "F").drop("dx:E11")
    expected = clean.exposure("dx:S72")[clean.people["sex"] == "F"]
    pd.testing.assert_series_equal(women.exposure("dx:S72"), expected)
    assert women.predictors.loc["dx:S72", "n_exposed"] == (expected > 0).sum()
    with pytest.raises(ValueError, match="no predictor 'dx:E11'"):
        women.exposure("dx:E11")


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
def test_from_a_frame(form):
    x = form({"a b": [0, 2], "c": [True, False]})
    people = form({"age": [50, 60], "sex": [1.0, 2.0], "y": [False, True]})
    cohort = registry.Cohort.from_matrix(
        x, age=people["age"], sex=people["sex"], outcomes=people[["y"]]
    )
    assert cohort.outcomes.to_dict("list") == {"y": [0, 1]}
    assert cohort.x.toarray().tolist() == [[0, 1], [2, 0]]
    assert list(cohort.predictors.index) == ["a b", "c"]
    assert list(cohort.people["sex"]) == ["1", "2"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [[0, np.nan], [1, 0]]}, "Column 'b' of x has missing"),
        ({"columns": ["a", "age"]}, "'age' is used twice"),
        ({"age": [50]}, "age has 1 values"),
        ({"outcomes": {"y": [1, 2]}}, "must be binary"),
        ({"age": pd.Series([50, 60]), "sex": pd.Series(["f", "m"], [1, 0])}, "different indexes"),
    ],
)
def test_bad_matrices(change, message):
    given = {"x": np.eye(2), "columns": ["a", "b"], "age": [50, 60], "sex": ["f", "m"]}
    with pytest.raises(ValueError, match=message):
        registry.Cohort.from_matrix(**(given | change))
