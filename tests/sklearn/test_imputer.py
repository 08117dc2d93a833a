"""AregImputer follows its documented method, and learns nothing from what it transforms."""

import hashlib
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rbridge as rb
from rbridge.sklearn import AregImputer
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset, reference

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")

SEED = 1


@pytest.fixture(scope="module")
def pbc():
    data = dataset("survival", "pbc")[["age", "chol", "platelet", "stage"]].astype(float)
    return data.assign(stage=data["stage"].astype("Int64").astype("category"))


@pytest.fixture(scope="module")
def in_r(pbc):
    rows = pbc[1::2].astype(float).fillna(np.inf).to_numpy()
    digests = (hashlib.sha256(struct.pack("<5d", SEED, *row)).hexdigest() for row in rows)
    return reference("areg_imputer", SEED, *(int(one[:8], 16) % 2**31 for one in digests))


def linked(n, seed):
    """Three measures of one quantity, and a group that follows it."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=n)
    frame = pd.DataFrame({name: level + rng.normal(0, 0.3, n) for name in "abc"})
    return frame.assign(group=np.where(level > 0, "high", "low"))


def with_gaps(frame, seed):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.25)


@pytest.mark.parametrize(("match", "pmmtype"), [("weighted", 1), ("closest", 2), ("closest", 3)])
def test_equals_the_method_in_plain_r(match, pmmtype, pbc, in_r):
    # Stock aregImpute gives its far recipients another donor than the wrapper does.
    with rb.options(original=True):
        imputer = AregImputer(match=match, pmmtype=pmmtype, random_state=SEED).fit(pbc[::2])
    expected = in_r[f"{match} {pmmtype}"]
    assert_same_bits(imputer.result_.completed(0).astype(float), expected["training"])
    assert_same_bits(imputer.transform(pbc[1::2]).astype(float), expected["new"])


@pytest.mark.parametrize("match", ["weighted", "closest", "kclosest"])
def test_a_row_depends_on_no_other(match):
    train, new = with_gaps(linked(200, 1), 2), with_gaps(linked(30, 3), 4)
    new.iloc[0] = None
    imputer = AregImputer(match=match, random_state=SEED).fit(train)
    before, given = pickle.dumps(imputer), new.copy()
    together = imputer.transform(new)
    alone = pd.concat(imputer.transform(new[i : i + 1]) for i in range(len(new)))
    strangers = with_gaps(linked(50, 5), 6)
    strangers[["a", "b", "c"]] += 100
    assert_frame_equal(alone, together)
    assert_frame_equal(imputer.transform(new[::-1])[::-1], together)
    assert_frame_equal(imputer.transform(pd.concat([strangers, new]))[50:], together)
    assert pickle.dumps(imputer) == before
    assert_frame_equal(new, given)
    assert_frame_equal(together.where(new.notna()), new)
    for name in new:
        assert set(together[name][new[name].isna()]) <= set(train[name].dropna())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"match": "kclosest", "kclosest": 5},
        {"tlinear": False, "nk": 4},
        {"nk": 0, "boot_method": "approximate bayesian"},
    ],
    ids=str,
)
def test_imputations_have_the_true_spread_and_associations(settings):
    truth = linked(600, 3)
    # The training rows are complete, and new rows may still lack any column.
    imputer = AregImputer(**settings, random_state=SEED).fit(linked(600, 1))
    filled = imputer.transform(truth.assign(a=np.nan, group=None))
    assert filled["a"].std() == pytest.approx(truth["a"].std(), rel=0.1)
    assert filled["a"].corr(truth["b"]) == pytest.approx(truth["a"].corr(truth["b"]), abs=0.05)
    assert (filled["group"] == truth["group"]).mean() > 0.8


def test_burnin_and_the_seed_change_the_draws():
    train, new = linked(100, 1), linked(20, 2).assign(a=np.nan, b=np.nan)
    first, *others = (
        AregImputer(**settings).fit(train).transform(new)["a"]
        for settings in ({"random_state": 1}, {"random_state": 2}, {"random_state": 1, "burnin": 0})
    )
    assert all((first != other).mean() > 0.5 for other in others)


def test_categories_are_never_matched_the_wrong_way_round():
    # areg takes its sign from the first two levels, which do not differ here.
    group = np.tile(["a", "b", "c"], 100)
    x = np.random.default_rng(1).normal(size=100).repeat(3) + 5 * (group == "c")
    data = pd.DataFrame({"group": group, "x": x})
    for seed in range(8):
        filled = AregImputer(random_state=seed).fit(data).transform(data.assign(group=None))
        assert ((filled["group"] == "c") == (group == "c")).mean() > 0.9


def test_a_row_beyond_all_donors_gets_the_closest():
    train = linked(100, 1)[["a", "b"]]
    imputer = AregImputer(linear=["b"], random_state=SEED).fit(train)
    filled = imputer.transform(pd.DataFrame({"a": np.nan, "b": [50.0, -50.0]}))
    assert list(filled["a"]) == list(train["a"][[train["b"].idxmax(), train["b"].idxmin()]])


def test_names_index_and_form_change_nothing():
    data = with_gaps(linked(120, 1), 2)[["a", "b", "c"]]
    expected = AregImputer(random_state=SEED).fit_transform(data)
    odd = data.astype("Float64").set_axis(list(HOSTILE_NAMES[:3]), axis=1).set_axis(["r"] * 120)
    filled = AregImputer(random_state=SEED).fit_transform(odd)
    assert_frame_equal(filled.where(odd.notna()), odd)
    assert_same_bits(filled, expected)
    array = AregImputer(random_state=SEED).fit_transform(data.to_numpy())
    assert isinstance(array, np.ndarray)
    assert_same_bits(array, expected)


def test_columns_keep_their_types():
    data = linked(200, 1)
    levels = pd.CategoricalDtype(["unused", "low", "high"], ordered=True)
    data = data.assign(
        b=(data["b"] * 10).round().astype("Int64"),
        c=(data["c"] > 0).astype("boolean"),
        group=data["group"].astype(levels),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200), "D"),
        grade=np.arange(200.0) % 3,
        constant="same",
    )
    imputer = AregImputer(random_state=SEED).fit(new := with_gaps(data, 2))
    filled = imputer.transform(new)
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.where(new.notna()), new)


def test_a_batch_of_a_narrower_type_gets_the_same_values():
    imputer = AregImputer(random_state=SEED).fit(linked(100, 1))
    new = pd.DataFrame({"a": [1, None], "b": [0.0, 2.0], "c": [-0.0, 2.0], "group": ["low", None]})
    narrow = new.astype({"a": "Int8", "group": "category"}).assign(c=[0, 2])
    assert (
        imputer.transform(narrow).to_numpy().tolist() == imputer.transform(new).to_numpy().tolist()
    )


def test_complete_rows_with_a_rare_level_and_many_ties_can_be_fitted():
    data = linked(100, 1).assign(visits=np.r_[1:7, np.zeros(94)])
    data.loc[:3, "group"] = ["w", "x", "y", "z"]
    imputer = AregImputer(random_state=SEED).fit(data)
    assert imputer.transform(data.assign(a=np.nan))["a"].corr(data["a"]) > 0.7


def test_refusals():
    data = linked(100, 1)
    with pytest.raises(ValueError, match="'group' holds the level 'new'"):
        AregImputer().fit(data).transform(data.assign(a=np.nan, group="new"))
    with pytest.raises(ValueError, match="'a' is missing throughout"):
        AregImputer().fit(data.assign(a=np.nan))
    with pytest.raises(ValueError, match="'a' holds infinity"):
        AregImputer().fit(data.assign(a=np.inf))
    with pytest.raises(ValueError, match="linear names 'aa'"):
        AregImputer(linear=["aa"]).fit(data)
    tied = with_gaps(data, 2).assign(visits=np.r_[1:7, np.zeros(94)])
    with pytest.raises(ValueError, match=r"(?s)'visits'.*linear=\["):
        AregImputer(random_state=SEED).fit(tied)
