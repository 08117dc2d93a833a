"""Predictions from kept models and from records are those of the ordinary way, to the bit."""

import copy
import gc
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rbridge as rb
from rbridge.convert import digest, wire
from rbridge.modeling.columns import Column, ModelColumns
from rbridge.modeling.features import Features
from rbridge.runtime.exchange import intercept
from rbridge.runtime.pool import pool
from tests.support import assert_same_bits, r_values

pytestmark = pytest.mark.usefixtures("own_workers")
RECORD = {"x": 0.3, "n": 2, "flag": True, "g": "b", "id": 3, "time": 1.5}
TERMS = "x + n + flag + g"
FITS = {
    "glm": lambda d: (rb.stats.glm(f"y ~ {TERMS}", d, family="binomial"), {"type": "response"}),
    "gam": lambda d: (rb.mgcv.gam("time ~ s(x) + n + flag + g", d), {}),
    "gbm": lambda d: (rb.gbm.gbm(f"time ~ {TERMS}", d, distribution="gaussian", seed=1), {}),
    "glmnet": lambda d: (rb.glmnet.glmnet(d[["x", "n", "flag", "g"]], d["time"]), {"s": 0.01}),
    "stpm2": lambda d: (rb.rstpm2.stpm2(f"Surv(time, y) ~ {TERMS}", d, df=2), {}),
    "lmer": lambda d: (rb.fit("lme4::lmer", f"time ~ {TERMS} + (1 | id)", d), {}),
    "coxph": lambda d: (rb.survival.coxph(f"Surv(time, y) ~ {TERMS}", d), {}),
}


@pytest.fixture(scope="module")
def data():
    draws, n = np.random.default_rng(1), 150
    frame = pd.DataFrame({"x": draws.normal(size=n), "n": draws.integers(0, 5, n)})
    frame = frame.assign(flag=draws.random(n) < 0.5, g=draws.choice(list("abc"), n))
    frame = frame.assign(id=draws.integers(0, 8, n), y=draws.integers(0, 2, n))
    return frame.assign(time=draws.exponential(size=n) + frame["id"] / 4)


@pytest.fixture
def models_sent(monkeypatch):
    """For each request, whether it carried an R object."""
    sent, pack = [], wire.Parcel.pack

    def noting(parcel, values):
        pack(parcel, values)
        sent.append(bool(parcel.files))

    monkeypatch.setattr(wire.Parcel, "pack", noting)
    return sent


def outcome(work):
    """The value or refusal, and the keys by which a recording would know its requests."""
    keys = []
    with intercept(lambda request, run: keys.append(request.key) or run(request)):
        try:
            value = work()
        except (ValueError, TypeError, rb.RError) as refusal:
            return repr(refusal), keys
    return (value.to_numpy().tobytes(), value.name, list(value.index), value.attrs), keys


def n_kept():
    return rb.call("length", rb.RCode("dynGet('scripts')$kept"))


@pytest.mark.parametrize("name", FITS)
def test_a_kept_model_answers_records_as_a_fresh_one_answers_frames(
    name, data, models_sent, monkeypatch
):
    fit, options = FITS[name](data)
    changes = [{}, {"g": "new"}, {"x": None}, {"x": "0.3"}, {"g": None}, {"n": 2.5, "flag": 0}]
    cases = [[RECORD | change] for change in changes]
    cases += [[RECORD, RECORD | {"g": "a"}], [RECORD, {"x": 1.0}], [{"x": 1.0}], [RECORD]]
    with monkeypatch.context() as patch:
        patch.setenv("RBRIDGE_MODEL_MEMORY", "0")
        frames = map(pd.DataFrame, cases)
        ordinary = [outcome(lambda rows=rows: fit.predict(rows, **options)) for rows in frames]
    assert models_sent[-1]
    assert "never saw" in ordinary[1][0] and "no column" in ordinary[-2][0]
    assert outcome(lambda: fit.predict(MappingProxyType(RECORD), **options)) == ordinary[0]
    models_sent.clear()
    assert [outcome(lambda rows=rows: fit.predict(rows, **options)) for rows in cases] == ordinary
    for extra in ({"tags": []}, {"tags": ["a", "b"], "path": [1]}, {"request": uuid.UUID(int=1)}):
        assert outcome(lambda extra=extra: fit.predict(RECORD | extra, **options)) == ordinary[0]
    assert models_sent and not any(models_sent)


@pytest.mark.parametrize(("fitted", "given"), [(int, float), (float, int)])
def test_a_round_identifier_finds_its_group_as_an_integer_or_a_float(fitted, given):
    code = "d <- transform(ChickWeight, id = strtoi(Chick) * 100000L, Chick = NULL)[c(1, 2, 4)]"
    first = "unname(fitted(%s)[1])"
    calls = {
        "lme": first % "nlme::lme(weight ~ Time, d, ~ 1 | id)",
        "lm": first % "lm(weight ~ Time + factor(id), d)",
    }
    expected = r_values(code, calls)
    chicks = rb.call("identity", rb.RCode(f"{{{code}; d}}")).astype({"id": fitted})
    record = {"Time": 0.0, "id": given(chicks["id"].iloc[0])}
    mixed = rb.fit("nlme::lme", "weight ~ Time", chicks, random="~ 1 | id")
    fixed = rb.stats.lm("weight ~ Time + factor(id)", chicks)
    for name, fit in [("lme", mixed), ("lme", rb.from_r(mixed.as_r_object())), ("lm", fixed)]:
        for rows in (record, [record, record | {"id": None}]):
            assert fit.predict(rows).iloc[0] == pytest.approx(np.ravel(expected[name])[0], 1e-10)


def test_whole_numbers_do_not_overflow_where_the_fit_had_doubles():
    towns = pd.DataFrame({"people": [1e4, 5e4, 9e4], "income": [3e4, 6e4, 4e4]})
    # The errors sum to zero and are orthogonal to the products, so the slope is a quarter.
    towns["tax"] = towns["people"] * towns["income"] / 4 + [6, -33, 27]
    fit = rb.stats.lm("tax ~ I(people * income)", towns)
    assert fit.predict({"people": 80_000, "income": 40_000}).item() == pytest.approx(8e8)


def test_a_record_may_lack_a_date_or_a_duration():
    days = pd.Series(pd.to_timedelta([1, 5, 2, 9, 4, 7], "D"))
    times = pd.Timestamp("2020") + days
    kinds = {"a": days, "b": times, "c": times.dt.date, "d": times.dt.tz_localize("Asia/Tokyo")}
    frame = pd.DataFrame(kinds).assign(y=[1.0, 3, 2, 8, 4, 4])
    for name in kinds:
        assert np.isnan(rb.stats.lm(f"y ~ {name}", frame).predict({name: None}).item())


def test_it_is_rs_own_number_at_each_stage():
    cars = rb.datasets.load("datasets", "cars")
    code = "unname(predict(glm(dist ~ speed, poisson, cars), data.frame(speed = 21), 'response'))"
    expected = r_values("", {"mean": code})["mean"]
    fit = rb.stats.glm("dist ~ speed", cars, family="poisson")
    for model in (fit, fit, fit, copy.deepcopy(fit)):
        assert_same_bits(model.predict({"speed": 21}, type="response"), expected)


CELLS = st.sampled_from(
    [0.5, -0.0, 1.0, np.inf, np.nan, np.float64(2), 0, 1, 2**31, -(2**31), 2**60, True, False]
) | st.sampled_from([None, pd.NA, "a", "b", "1", "TRUE", "", "a\0", "\ud800", np.int64(1)])


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["number", "logical", "text", "factor", "ordered", "any", "optional", "date"]),
    st.booleans(),
    st.lists(st.fixed_dictionaries({"v": CELLS}), min_size=1, max_size=2),
)
def test_records_are_coded_as_their_frame_is(kind, flag, records):
    def result(work):
        try:
            return work()
        except (ValueError, TypeError) as refusal:
            return repr(refusal)

    levels = ("b", "1", "TRUE", "a")
    column = Column(name="v", alias="v", kind=kind, levels=levels, stays_text=flag)
    columns = ModelColumns(columns=(column,), predictors=("v",))
    as_frame = result(lambda: digest(columns.new_data(pd.DataFrame(records))[0]))
    assert result(lambda: digest(columns.new_data(records)[0])) == as_frame
    known = {"v": levels} if kind in ("text", "factor", "ordered") else {}
    features = Features(names=("v",), levels=known, drop_first=flag)
    if (matrix := features.of_records(records)) is not None:
        np.testing.assert_array_equal(matrix, features.matrix(pd.DataFrame(records)), strict=True)


def test_corrections_and_the_proof_hold_for_every_call(data):
    centred = rb.stats.lm("time ~ I(x - mean(x))", data)
    ranked = rb.stats.lm("time ~ rank(x)", data)
    for _ in range(4):
        value = centred.predict({"x": data["x"][0]})
        assert value.item() == pytest.approx(centred.fitted_values[0], rel=1e-12)
        assert value.attrs["departures"] == ("fitted basis in predictions",)
        with rb.options(original=True):
            assert centred.predict(RECORD).item() == centred.coefficients["estimate"].iloc[0]
        with pytest.raises(ValueError, match="depends on the other rows"):
            ranked.predict(RECORD)


@pytest.mark.parametrize("change", ["n[1] <<- n[1] + 1", "assign('m', 1, home)"])
def test_a_model_that_changes_itself_is_never_used_again(change):
    code = f"""local({{
        n <- 0
        home <- environment()
        f <- function(x) {{ used <- n + exists('m'); if (any(x > 100)) {change}; x + used }}
        lm(dist ~ f(speed), cars)
    }})"""
    fit = rb.from_r(rb.call("identity", rb.RCode(code)))
    assert len({fit.predict({"speed": speed}).item() for speed in [200.0] * 5}) == 1


def test_lme4s_own_memory_is_not_changed_by_other_parameters(data):
    fit, _ = FITS["lmer"](data)
    before = [fit.predict(RECORD).item() for _ in range(3)]
    other = {"theta": 9.0, "beta": [1.0] * 6}
    assert fit.predict(RECORD, newparams=other).item() != before[0]
    assert [fit.predict(RECORD).item()] * 3 == before


def test_the_least_lately_used_go_at_the_limit_and_dropped_ones_at_once(
    data, models_sent, monkeypatch
):
    pool.stop_idle()
    monkeypatch.setenv("RBRIDGE_MODEL_MEMORY", "2")
    fits = [rb.stats.lm("time ~ x", data.head(50 + k)) for k in range(4)]
    for number in (0, 0, 1, 1, 2, 2, 0, 3, 3):
        fits[number].predict(RECORD)
    assert n_kept() == 3
    models_sent.clear()
    for number in (0, 2, 3, 1):
        fits[number].predict(RECORD)
    assert models_sent == [False, False, False, True]
    del fits[1:]
    gc.collect()
    assert n_kept() == 0
    monkeypatch.setenv("RBRIDGE_MODEL_MEMORY", "lots")
    with pytest.raises(ValueError, match="whole number of megabytes"):
        fits[0].predict(RECORD)


def test_eight_threads_get_right_answers_while_a_worker_is_killed(data, monkeypatch):
    monkeypatch.setenv("RBRIDGE_MODEL_MEMORY", "4")
    fits = [rb.stats.lm("time ~ x", data.head(50 + k)) for k in range(12)]
    expected = [fit.predict(pd.DataFrame([RECORD])).item() for fit in fits]
    victim, done = psutil.Process(rb.call("Sys.getpid")), []

    def serve(seed):
        for number in np.random.default_rng(seed).integers(0, len(fits), 40):
            assert fits[number].predict(RECORD).item() == expected[number]
            done.append(number)

    with ThreadPoolExecutor(8) as threads:
        serving = threads.map(serve, range(8))
        deadline = time.monotonic() + 60
        while len(done) < 60 and time.monotonic() < deadline:
            time.sleep(0.002)
        victim.kill()
        list(serving)
    assert len(done) == 320


def test_a_prediction_that_always_kills_its_worker_is_an_error(data, monkeypatch):
    monkeypatch.setattr("rbridge.runtime.pool._MOST_REPEATS", 0)
    fit = rb.stats.lm("time ~ I(x + if (any(x > 99)) tools::pskill(Sys.getpid(), 9L) else 0)", data)
    with pytest.raises(rb.RCrashError, match="killed"):
        fit.predict({"x": 100.0})
