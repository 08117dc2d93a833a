"""The solver's few attempts end where trying each spec in turn would."""

import asyncio
import random

import pytest
from rattler.exceptions import SolverError

from rbridge.environments import conda
from rbridge.environments.conda_child import _most
from tests.support.conda_channel import Channel

SPECS = [f"p{n} ==1" for n in range(9)]


@pytest.mark.parametrize("blame", ["right", "too few", "too many", "none"])
def test_each_spec_is_kept_if_it_fits_those_before_it(blame):
    draw = random.Random(1)
    for _ in range(300):
        conflicts = [draw.sample(SPECS, draw.randint(1, 3)) for _ in range(draw.randint(0, 6))]

        def met(specs, conflicts=conflicts):
            return next((one for one in conflicts if set(one) <= set(specs)), None)

        async def attempt(specs):
            if conflict := met(specs):
                said = {"right": conflict, "too few": conflict[1:], "too many": SPECS, "none": []}
                raise SolverError(" ".join(said[blame]))
            return specs

        kept = []
        for spec in SPECS:
            kept += [] if met([*kept, spec]) else [spec]
        assert asyncio.run(_most(attempt, SPECS)) == (kept, [s for s in SPECS if s not in kept])


@pytest.mark.parametrize("said", ["no such R", "no such R for p1 and p2"])
def test_a_conflict_without_any_spec_is_raised(said):
    async def attempt(specs):
        raise SolverError(said if specs else "no such R")

    with pytest.raises(SolverError, match=r"no such R$"):
        asyncio.run(_most(attempt, SPECS))


@pytest.mark.parametrize("needs, is_taken", [([], False), (["libsqlite"], True)])
def test_an_early_sqlite_does_not_overwrite_libsqlite(needs, is_taken, tmp_path, monkeypatch):
    channel = Channel(tmp_path / "channel")
    channel.publish("libsqlite", "3.54", "lib/libsqlite3.so")
    channel.publish("sqlite", "3.32", "bin/sqlite3", needs)
    channel.publish("proj", "9", "lib/libproj.so", ["libsqlite", "sqlite"])
    channel.close()
    monkeypatch.setenv("RBRIDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RBRIDGE_CHANNEL", str(channel.folder))
    assert [one.name for one in conda.solve(["proj"])] == [
        "libsqlite",
        "proj",
        *["sqlite"] * is_taken,
    ]
