"""Registers that would give the wrong people or too few events are read rightly, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest

import rbridge as rb
from rbridge.methods import registry

N, N_DEAD, N_BROKEN = 400, 40, 73
ALIVE = list(range(N_DEAD, N))


def days(start, end, n):
    return pd.date_range(start, end, n).normalize()


def records(code, dates):
    return pd.DataFrame({"person_id": np.resize(ALIVE, len(dates)), "code": code, "date": dates})


PEOPLE = pd.DataFrame(
    {
        "person_id": range(N),
        "sex": np.resize(["f", "m"], N),
        "birth_date": days("1925-01-01", "1965-01-01", N),
        "death_date": pd.Series(days("2005-01-01", "2017-12-01", N_DEAD)).reindex(range(N)),
    }
)
PAST = records("E11", days("2003-01-01", "2017-12-31", 3000))
DIAGNOSES = pd.concat([PAST, records("S720", days("2018-01-01", "2018-12-31", N_BROKEN))])
DAILY = records("E11", days("2018-01-01", "2018-12-31", 3650))


@pytest.fixture(params=[False, True], ids=["default", "original"])
def either_way(request):
    with rb.options(original=request.param):
        yield


def build(people=PEOPLE, diagnoses=DIAGNOSES, redemptions=None, **options):
    redemptions = PAST.assign(code="H02AB06") if redemptions is None else redemptions
    return registry.build_cohort(
        people,
        diagnoses=diagnoses,
        redemptions=redemptions,
        osteoporosis_drugs=["H02AB"],
        fall_drugs=[],
        **options,
    )


def assert_right(cohort):
    assert list(cohort.people.index) == ALIVE
    assert cohort.outcomes["mof"].sum() == N_BROKEN


def deaths_as(name, table=PEOPLE):
    return table.rename(columns={"death_date": name})


def folder(path, table, change):
    table.iloc[:20].to_parquet(path / "0.parquet", index=False)
    change(table.iloc[20:]).to_parquet(path / "1.parquet", index=False)
    return path


@pytest.mark.parametrize("name", ["DEATH_DATE", "death_date ", "Death Date", "\ufeffDeathDate"])
def test_case_and_spaces_in_a_name_do_not_matter(name, tmp_path, either_way):
    assert_right(build(deaths_as(name)))
    assert_right(build(pl.from_pandas(deaths_as(name))))
    path = folder(tmp_path, PEOPLE, lambda t: deaths_as(name, t))
    assert_right(build(path))
    assert_right(build(ds.dataset(path).filter(ds.field("person_id") >= 0)))


def test_one_file_may_spell_and_type_every_column_in_another_way(tmp_path):
    def other(table):
        dates = {name: table[name].dt.strftime("%Y-%m-%d") for name in table if "date" in name}
        return table.assign(**dates).astype({"person_id": "int32"}).rename(columns=str.upper)

    paths = [tmp_path / "people", tmp_path / "diagnoses"]
    for path, table in zip(paths, (PEOPLE, DIAGNOSES), strict=True):
        path.mkdir()
        folder(path, table, other)
    assert_right(build(*paths))


def test_a_datasets_filter_is_kept_when_its_files_differ(tmp_path):
    path = folder(tmp_path, PEOPLE, lambda t: deaths_as("DEATH_DATE", t))
    cohort = build(ds.dataset(path).filter(ds.field("person_id") != 0))
    assert cohort.counts["people", "dead"] == N_DEAD - 1


def test_two_filled_spellings_need_a_choice():
    both = PEOPLE.assign(DEATH_DATE=PEOPLE["birth_date"] + pd.Timedelta(days=9))
    with pytest.raises(ValueError, match="both 'death_date' and 'DEATH_DATE'"):
        build(both)
    assert_right(build(registry.Table(both, death_date="death_date")))


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%d%b%Y", "%Y%m%d", "number"])
@pytest.mark.parametrize("name", ["date_of_death", "doddato"])
def test_an_unused_date_may_be_the_death_date(name, form, either_way):
    people = deaths_as(name)
    if form is not None:
        text = people[name].dt.strftime(form.replace("number", "%d%m%Y"))
        people[name] = text.astype(float) if form == "number" else text.fillna("NA")
    with pytest.raises(ValueError, match=f"no death_date, but has dates in '{name}'"):
        build(people)


def test_the_caller_says_which_it_is():
    people = deaths_as("doddato")
    assert_right(build(registry.Table(people, death_date="doddato")))
    assert len(build(registry.Table(people, death_date=None))) == N
    with pytest.raises(ValueError, match="no column 'sex'"):
        build(registry.Table(PEOPLE, sex=None))


def test_an_unused_date_in_one_file_or_some_rows(tmp_path):
    path = folder(tmp_path, PEOPLE, lambda t: deaths_as("doddato", t))
    joined = pd.concat([PEOPLE[:20], deaths_as("date_of_death", PEOPLE[20:])])
    for people in (path, ds.dataset(path), registry.Table(path, death_date="death_date"), joined):
        with pytest.raises(ValueError, match=r"no death_date, but have dates in '(dod|date_of)"):
            build(people)


def test_an_unused_date_of_emigration():
    with pytest.raises(ValueError, match="no emigration_date.*'Emigrated'"):
        build(PEOPLE.assign(Emigrated=PEOPLE["death_date"]))


def test_other_unused_columns_do_no_harm(tmp_path):
    other = {"household": range(10**7, 10**7 + N), "note": ["a", 1] * 200, "tags": [[1]] * N}
    living = PEOPLE.drop(columns="death_date").assign(**other, updated_by="user 1", empty=pd.NaT)
    assert len(build(living)) == N
    dated = PEOPLE.assign(extracted=pd.Timestamp("2020-01-01"), death_noted=PEOPLE["death_date"])
    assert_right(build(dated))
    dated[:N_DEAD].to_parquet(tmp_path / "0.parquet")
    dated[N_DEAD:].drop(columns="death_date").to_parquet(tmp_path / "1.parquet")
    assert_right(build(tmp_path))


def filled(column, day, rows=slice(N_DEAD, None)):
    values = PEOPLE.get(column, pd.Series(pd.NaT, PEOPLE.index)).dt.strftime("%Y-%m-%d")
    values = values.astype(object)
    values.iloc[rows] = day
    return PEOPLE.assign(**{column: values})


@pytest.mark.parametrize(
    ("column", "day", "why"),
    [
        ("death_date", "1900-01-01", "before 'birth_date'"),
        ("death_date", "1970-01-01", "the same day for most people"),
        ("death_date", "2098-01-01", "in the future"),
        ("emigration_date", "1899-12-30", "before 'birth_date'"),
        ("immigration_date", "9999-12-31", "in the future"),
        ("birth_date", "2098-01-01", "in the future"),
        ("birth_date", "1850-01-01", "alive at up to 168"),
        ("birth_date", "1900-01-01", "alive at up to 118"),
    ],
)
def test_impossible_dates_of_people(column, day, why, either_way):
    with pytest.raises(ValueError, match=f"'{column}' of people has 360 impossible.*{day}: {why}"):
        build(filled(column, day))


def test_dates_that_are_odd_but_clear():
    assert_right(build(filled("death_date", "9999-12-31")))
    assert_right(build(filled("death_date", "2018-12-31")))
    assert_right(build(filled("birth_date", "1900-01-01", slice(1))))


@pytest.mark.parametrize("day", ["1900-01-01", "2200-01-01"])
def test_impossible_dates_of_records(day, either_way):
    diagnoses = pd.concat([DIAGNOSES, records("S720", pd.to_datetime([day] * 2))])
    with pytest.raises(ValueError, match=f"'date' of diagnoses has 2 impossible.*{day}"):
        build(diagnoses=diagnoses)
    with pytest.warns(rb.RWarning, match="2 record.* before birth or in the future"):
        cohort = build(diagnoses=diagnoses, on_invalid="drop")
    assert cohort.counts["diagnoses", "impossible_date"] == 2
    assert_right(cohort)


def without(table, start, end):
    return table[~table["date"].between(start, end)]


@pytest.mark.parametrize(
    ("diagnoses", "gap"),
    [
        (without(DIAGNOSES, "2018-04-01", "2019"), "no records from 2018-03-.. to 2018-12-31"),
        (without(DIAGNOSES, "2018-01-01", "2018-06-30"), "no records from 2018-01-01 to 2018-07"),
        (without(DAILY, "2018-07-01", "2018-07-31"), "no records from 2018-07-01 to 2018-07-31"),
        (without(DAILY, "2018-12-15", "2019"), "no records from 2018-12-15 to 2018-12-31"),
        (pd.concat([without(DAILY, "2018-04-01", "2019"), DAILY[::50]]), "only 5. record"),
        (PAST, "no records from 2018-01-01 to 2018-12-31"),
        (DAILY.assign(date=DAILY["date"] + pd.DateOffset(years=1)), "no records from 2018-01-01"),
    ],
    ids=["ends", "starts", "a file lost", "two weeks", "strays", "none", "another year"],
)
@pytest.mark.filterwarnings("ignore:.*look-back")
def test_diagnoses_must_span_the_follow_up(diagnoses, gap, either_way):
    with pytest.raises(ValueError, match=f"diagnoses does not span the follow-up.*{gap}"):
        build(diagnoses=diagnoses)
    build(diagnoses=diagnoses, outcomes={})
    build(diagnoses=registry.Table(diagnoses, complete=True))


def test_a_shorter_follow_up_mends_it():
    cohort = build(diagnoses=without(DIAGNOSES, "2018-04-01", "2019"), follow_up_years=0.25)
    assert cohort.outcomes["mof"].sum() == 18


def test_procedures_must_span_it_only_if_an_outcome_needs_them():
    procedures = without(DAILY, "2018-04-01", "2019").assign(code="KNFB20")
    with pytest.raises(ValueError, match="procedures does not span"):
        build(procedures=procedures)
    assert_right(build(procedures=procedures, outcomes={"mof": ["S72"]}))


def test_holidays_coarse_dates_deaths_and_chance_are_no_gaps():
    weekdays = without(DAILY[DAILY["date"].dt.day_of_week < 5], "2018-12-22", "2019")
    monthly = DAILY.assign(date=DAILY["date"].dt.to_period("M").dt.start_time)
    for follow_up in (weekdays, monthly):
        build(diagnoses=pd.concat([PAST, follow_up]))
    early = pd.concat([PAST, without(DAILY, "2018-07-01", "2019")])
    build(PEOPLE.assign(death_date=days("2018-06-01", "2018-06-30", N)), early)
    random = np.random.default_rng(1)
    for n_visits in np.repeat([5, 10, 30, 100], 10):
        visits = random.choice(DAILY["date"], n_visits).repeat(4)
        build(diagnoses=pd.concat([PAST, records("S720", visits)]))


def test_a_gap_in_the_look_back_is_pointed_out():
    redemptions = without(PAST, "2016-01-01", "2019").assign(code="H02AB06")
    with pytest.warns(rb.RWarning, match="redemptions has no records from 201.* to 2017-12-31"):
        build(redemptions=redemptions)


def test_a_file_that_is_not_parquet(tmp_path):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    with pytest.raises(ValueError, match="people is not Parquet data"):
        build(tmp_path / "people.csv")
    assert_right(build(ds.dataset(tmp_path / "people.csv", format="csv")))


def test_impossible_ages_in_a_matrix():
    with pytest.raises(ValueError, match="age has 1 impossible value.*999"):
        registry.Cohort.from_matrix(np.eye(2), ["a", "b"], age=[50, 999], sex=["f", "m"])
