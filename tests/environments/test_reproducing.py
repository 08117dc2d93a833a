"""Papers that need an R or a package of their own."""

import json

import pytest

import rbridge as rb
from tests.reproducing import failures, write_paper
from tests.support.cran import write_package

pytestmark = pytest.mark.usefixtures("own_home")
FACTORS = """
d <- data.frame(g = c("b", "a"))
t <- data.frame(code = as.numeric(d$g))
m <- lm(dist ~ speed, cars)
write.csv(t, "t.csv")
"""
LOCK = {"R": {"Version": "4.1.3"}, "Packages": {"toyc": {"Package": "toyc", "Version": "1.2"}}}
SESSION = """
R version 4.1.3

attached base packages:
[1] stats

other attached packages:
[1] toyc_2.0
"""


@pytest.mark.parametrize(
    ("files", "basis", "versions"),
    [
        ({"renv.lock": json.dumps(LOCK), "a.md": SESSION}, "the lock renv.lock", ["4.1.3", "1.2"]),
        ({"a.md": SESSION, "README": "R 3.6.3"}, "sessionInfo() in a.md", ["4.1.3", "2.0"]),
        ({"README.md": "We used R version 3.6.3."}, "R 3.6.3, which README.md", ["3.6.3", "1.0-1"]),
        ({}, "the day of the last commit, 2022-04-01", ["4.1.3", "1.2"]),
    ],
)
def test_versions_come_from_the_best_evidence(files, basis, versions, tmp_path):
    folder = write_paper(tmp_path, {"a.R": "toyc::value()", **files}, committed="2022-04-01")
    plan = rb.plan_reproduction(folder)
    assert plan.basis.startswith(basis)
    assert list(plan.packages.loc[["R", "toyc"], "found"]) == versions


def test_an_old_r_makes_factors_of_text_and_drift_shows_it(tmp_path):
    files = {"a.R": FACTORS, "t.csv": '"","code"\n"1",2\n"2",1\n'}
    folder = write_paper(tmp_path / "paper", files, committed="2020-03-01")
    run = rb.reproduce(folder, drift=True, output=tmp_path / "out")
    assert (run.provenance.r_version, run.verdict) == ("3.6.3", "reproduced")
    assert run.today.verdict == "differs"
    assert run.drift["status"].to_dict() == {
        ("model", "m"): "same",
        ("table", "d"): "same",
        ("table", "t"): "moved",
    }
    assert run.models["m"].provenance.r_version == "3.6.3"
    assert rb.Environment.from_file(tmp_path / "out/environment.lock") == run.environment


def test_packages_that_are_not_on_cran_or_that_no_script_names(tmp_path):
    code = """
    library(nowhere)
    helper()
    t <- data.frame(mine::value(), getExportedValue(paste0("toy", "late"), "value")())
    """
    folder = write_paper(tmp_path, {"a.R": code, "README": "R 3.6.3"})
    write_package(folder / "packages", "mine", "0.1", number=5)
    run = rb.reproduce(folder, scripts=["a.R"])
    assert list(run.left_out) == ["nowhere"]
    assert [line for _, line, _ in failures(run)] == [1, 2]
    assert list(run.steps["follows_from"]) == ["", "a.R:1", ""]
    assert run.tables["t"].loc[0].tolist() == [5, 7]
