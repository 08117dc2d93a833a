"""Generated frames come back from R as they went."""

import datetime as dt

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import rbridge as rb
from rbridge.convert.wire import INLINE_LENGTH

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
TIMES = st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1))
KINDS = [
    (st.integers(-(2**31) + 1, 2**31 - 1), "Int64"),
    (st.integers(-(2**53), 2**53), "Int64"),
    (st.floats(), "float64"),
    (st.floats(width=32), "float32"),
    (st.booleans(), "boolean"),
    (TEXT, "string"),
    (TEXT, "category"),
    (st.dates(), object),
    (TIMES, "datetime64[us]"),
    (TIMES.map(lambda time: time.replace(tzinfo=dt.UTC)), "datetime64[us, Asia/Tokyo]"),
    (st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999)), "timedelta64[us]"),
]


@st.composite
def frames(draw):
    n_rows = draw(st.sampled_from([0, 1, 5, INLINE_LENGTH, INLINE_LENGTH + 1, 1000]))
    columns = {}
    for name in draw(st.lists(TEXT, min_size=1, max_size=5, unique=True)):
        values, dtype = draw(st.sampled_from(KINDS))
        distinct = pd.Series(
            [draw(values), *draw(st.lists(values | st.none(), max_size=4))], dtype=dtype
        )
        columns[name] = distinct.take(np.arange(n_rows) % len(distinct)).reset_index(drop=True)
    return pd.DataFrame(columns)


def cells(column):
    return [None if pd.isna(value) else value for value in column]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(frames())
def test_frames_round_trip(frame):
    back = rb.call("identity", frame)
    assert list(back.columns) == list(frame.columns)
    for name, column in frame.items():
        assert cells(back[name]) == cells(column)
        if isinstance(column.dtype, pd.CategoricalDtype):
            assert list(back[name].cat.categories) == list(column.cat.categories)
        elif column.dtype.kind in "mM":
            assert str(back[name].dtype) == str(column.dtype)
