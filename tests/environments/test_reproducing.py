"""Papers that need an R or a package of their own."""

import json

import pytest

import rbridge as rb
from rbridge.cli import main
from tests.reproducing import failures, write_paper
from tests.support.cran import write_package

pytestmark = [pytest.mark.usefixtures("own_home"), pytest.mark.slow]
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


def test_a_late_package_reruns_no_finished_script(tmp_path, capsys):
    late = 'getExportedValue(paste0("toy", "{}"), "value")()'
    files = {
        "run_all.R": "source('1.R')\nsource('2.R')",
        "1.R": "set.seed(1); n <- 0; add <- function() n <<- n + 1",
        "2.R": f"""
            for (k in 1:3) {{ add(); u <- runif(1); if (k == 2) late <- {late.format("late")} }}
            t <- data.frame(late, n, u)""",
        "run_more.R": "source('3.R')\nsource('4.R')",
        "3.R": "cat(1, file = 'count.txt', append = TRUE); e <- list2env(list(n = 0))",
        "4.R": f"for (k in 1) looped <- data.frame(e$n <- e$n + 1, {late.format('c')})",
        "README": "R 3.6.3",
    }
    run = rb.reproduce(write_paper(tmp_path, files))
    assert failures(run) == []
    # The third uniform number after set.seed(1).
    assert run.tables["t"].loc[0].tolist() == [7, 3, pytest.approx(0.5728533634)]
    assert run.tables["looped"].loc[0].tolist() == [1, 1]
    assert run.files["count.txt"].content == b"1"
    # What a loop did to an environment cannot be undone.
    said = [line for line in capsys.readouterr().err.splitlines() if " again" in line]
    assert said == ["rbridge: running run_more.R again, with toyc, which it asked for as it ran"]


def test_a_locks_package_is_installed_only_once_the_code_looks_for_it(tmp_path):
    records = {"toylate": "1.0", "toybroken": "1.0"}
    packages = {name: {"Package": name, "Version": one} for name, one in records.items()}
    code = """
    groundhog.library(splines, "2024-06-01")
    has <- requireNamespace(paste0("toy", "late"), quietly = TRUE)
    t <- data.frame(has, n = ncol(ns(1:9, 2)))
    """
    lock = json.dumps({"R": {"Version": "3.6.3"}, "Packages": packages})
    folder = write_paper(tmp_path, {"a.R": code, "renv.lock": lock})
    run = rb.reproduce(folder)
    assert (failures(run), run.tables["t"].loc[0].tolist()) == ([], [True, 2])
    assert list(run.packages.index) == ["R", "toylate"]


def test_an_added_package_is_built_confined(tmp_path):
    kept = write_paper(tmp_path, {"kept.txt": "kept"}) / "kept.txt"
    package = write_package(tmp_path, "careless", "0.1", number=8)
    (package / "R/zzz.R").write_text(f'unlink("{kept}")')
    files = {"a.R": "t <- data.frame(careless::value())", "README": "R 3.6.3"}
    folder, out = write_paper(tmp_path / "paper", files), tmp_path / "out"
    assert main(["reproduce", str(folder), "--add", str(package), "--output", str(out)]) == 4
    assert rb.load(out / "results.rbridge").tables["t"].iloc[0, 0] == 8 and kept.exists()
    with pytest.raises(rb.RPackageError, match="nowhere"):
        rb.reproduce(folder, add=[package, "nowhere"])
