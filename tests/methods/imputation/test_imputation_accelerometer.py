import numpy as np
import pandas as pd
import polars as pl
import pytest

from rbridge.methods import imputation


def records(counts, person=1, day=1, start=0, **columns):
    clock = start + np.arange(len(counts))
    when = {"SEQN": person, "PAXDAY": day + clock // 1440, "PAXHOUR": clock % 1440 // 60}
    return pd.DataFrame(when | {"PAXMINUT": clock % 60, "PAXINTEN": counts} | columns)


def non_wear_by_loop(counts):
    flags, first, last, low = [False] * len(counts), None, None, 0
    for minute, count in enumerate([*counts, np.nan]):
        if count == 0:
            first, last, low = minute if first is None else first, minute, 0
            continue
        low += 1
        if first is not None and (np.isnan(count) or count > 100 or low == 3):
            if last - first + 1 >= 60:
                flags[first : last + 1] = [True] * (last - first + 1)
            first = None
    return flags


@pytest.fixture(scope="module")
def days():
    random = np.random.default_rng(1)

    def day():
        runs = []
        while len(runs) < 1440:
            runs += [0] * random.choice([1, 5, 28, 58, 59, 60, 61])
            runs += list(random.choice([1, 1, 50, 100, 100, 101, np.nan], random.integers(1, 5)))
        return runs[:1440]

    parts = [records(day(), person, number) for person in range(20) for number in (1, 2, 3)]
    minutes = pd.concat(parts, ignore_index=True)
    return minutes.assign(
        PAXSTEP=random.integers(0, 140, len(minutes)),
        expected=[flag for part in parts for flag in non_wear_by_loop(part["PAXINTEN"].tolist())],
    )


def test_non_wear_equals_a_plain_loop(days):
    assert 0.2 < days["expected"].mean() < 0.8
    assert imputation.non_wear(days).tolist() == days["expected"].tolist()


def test_unsorted_rows_and_absent_minutes_give_the_same_answer(days):
    rows = days.dropna().sample(frac=1, random_state=1).rename(index=lambda row: row % 7)
    pd.testing.assert_series_equal(imputation.non_wear(rows), rows["expected"], check_names=False)
    pd.testing.assert_frame_equal(
        imputation.cadence(rows, hours=6), imputation.cadence(days, hours=6)
    )


@pytest.mark.parametrize(
    ("counts", "start", "expected"),
    [
        ([0] * 59, 0, 0),
        ([0] * 60, 0, 60),
        ([9] + [0] * 59 + [9, 9], 0, 0),
        ([0, 100, 1] * 20 + [0, 5], 0, 61),
        ([0] * 40 + [1, 1, 1] + [0] * 40, 0, 0),
        ([0] * 40 + [101] + [0] * 40, 0, 0),
        ([0] * 40 + [np.nan] + [0] * 40, 0, 0),
        ([0] * 100, 1400, 60),
        ([7] * 100, 0, 0),
    ],
)
def test_non_wear_at_the_edges_of_the_rule(counts, start, expected):
    assert imputation.non_wear(records(counts, start=start)).sum() == expected


def test_cadence_equals_a_plain_tabulation(days):
    worn = days[~days["expected"] & days["PAXINTEN"].notna()]
    wear = worn.groupby(["SEQN", "PAXDAY"])["PAXHOUR"].transform("size")
    valid = worn[wear >= 420]
    assert 0 < len(valid) < len(worn)
    table = imputation.cadence(days, hours=7)
    n_days = valid.groupby("SEQN")["PAXDAY"].nunique().reindex(table.index)
    assert table["valid_days"].tolist() == n_days.fillna(0).tolist()
    bands = {"1_19": (1, 19), "20_39": (20, 39), "100_119": (100, 119), "120_up": (120, 999)}
    for name, limits in bands.items():
        inside = valid["PAXSTEP"].between(*limits)
        for column, values in {"minutes": inside, "steps": inside * valid["PAXSTEP"]}.items():
            per_day = values.groupby(valid["SEQN"]).sum() / n_days
            np.testing.assert_array_equal(table[f"{column}_{name}"], per_day)
    np.testing.assert_allclose(
        table["steps_per_day"], valid.groupby("SEQN")["PAXSTEP"].sum() / n_days
    )


def test_a_valid_day_has_ten_hours_and_is_used_only_with_its_steps():
    minutes = pd.concat(
        [
            records([200] * 599, day=1, PAXSTEP=1),
            records([200] * 599 + [0], day=2, PAXSTEP=[2] * 599 + [np.nan]),
            records([200] * 600, day=3, PAXSTEP=[3] * 599 + [np.nan]),
            records([200] * 600, person=2, PAXSTEP=np.nan),
        ]
    )
    assert imputation.valid_days(minutes)["valid"].tolist() == [False, True, True, True]
    table = imputation.cadence(minutes)[["valid_days", "days_used", "steps_per_day", "minutes_0"]]
    np.testing.assert_array_equal(table, [[2, 1, 1198, 1], [1, 0, np.nan, np.nan]])


def test_other_names_and_dtypes_give_the_same_answer(days):
    names = {"SEQN": "who's", "PAXDAY": "date", "PAXINTEN": "a b"}
    columns = imputation.Columns(person="who's", day="date", counts="a b")
    dated = days.assign(PAXDAY=pd.to_datetime(days["PAXDAY"], unit="D"))
    odd = dated.astype({"SEQN": str, "PAXINTEN": "Int16", "PAXHOUR": "uint8"}).rename(columns=names)
    for frame in (odd, odd.astype({"who's": "category", "a b": object}), pl.from_pandas(odd)):
        assert imputation.non_wear(frame, columns=columns).tolist() == days["expected"].tolist()


def test_prepare_keeps_eligible_minutes_and_joins_people():
    minutes = records([0, 10, 30, 999, 999, np.nan], start=358, PAXCAL=[1, 1, 1, 2, 1, 1])
    minutes["PAXSTAT"] = [1, 1, 1, 1, 2, 1]
    people = pd.DataFrame({"SEQN": [2, 1], "age": [20, 50]})
    prepared = imputation.prepare(minutes[::-1], people)
    assert prepared[["time_of_day", "mean_counts", "age"]].to_numpy().tolist() == [
        ["00-05", 20, 50],
        ["00-05", 20, 50],
        ["06-11", 20, 50],
    ]
    with pytest.raises(ValueError, match="no row for SEQN 1"):
        imputation.prepare(minutes, people[:1])
    with pytest.raises(ValueError, match="SEQN 1 twice"):
        imputation.prepare(minutes, people.assign(SEQN=1))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"PAXMINUT": [0, 1, 1]}, "1 duplicate minutes, such as SEQN=1, PAXDAY=1, PAXHOUR=0"),
        ({"PAXHOUR": 24}, "'PAXHOUR' holds 24"),
        ({"PAXMINUT": [0, 1, None]}, "'PAXMINUT' holds nan"),
        ({"PAXINTEN": -1}, "'PAXINTEN' holds -1"),
        ({"PAXINTEN": "?"}, "'PAXINTEN' must hold numbers"),
        ({"SEQN": [1, None, 1]}, "'SEQN' is missing"),
    ],
)
def test_bad_minutes_are_refused(change, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        imputation.non_wear(records([0, 0, 0]).assign(**change))
