"""Failures, the harvest, the verdict and the report."""

import threading
import zipfile

import pandas as pd
import pytest

import rbridge as rb
from rbridge.cli import main
from tests.reproducing import by_line, contents, failures, write_paper
from tests.support import assert_same_bits, dataset, r_values, rscript


def test_first_causes_are_told_from_what_follows(tmp_path):
    code = """
    d <- cars
    d$speed <- no_such_function(d$speed)
    fit_it <- function() lm(dist ~ speed, d)
    doubtful <- fit_it()
    e <- read.csv("absent.csv")
    f <- e[1:2, ]
    sound <- lm(mpg ~ wt, mtcars)
    d <- cars
    mended <- fit_it()
    x <- 1 +* 2
    write.csv(f, "f.csv")
    g <- read.csv("f.csv")
    """
    run = rb.reproduce(write_paper(tmp_path, {"a.R": code, "f.csv": "a\n1"}))
    assert [line for _, line, _ in failures(run)] == [2, 5, 6, 10, 11]
    follows = {line: cause for line, cause in by_line(run, "follows_from").items() if cause}
    assert follows == {6: "a.R:5", 11: "a.R:5"}
    rests = run.origins["may_rest_on"]
    assert rests["model"].to_dict() == {"doubtful": "a.R:2", "sound": "", "mended": ""}
    assert rests["table", "g"] == "a.R:5"
    assert (run.verdict, run.exit_status) == ("incomplete", 5)


def test_every_model_is_found_with_its_line(tmp_path):
    code = """
    m <- lm(dist ~ 1, cars)
    m <- MASS::rlm(dist ~ speed, cars)
    fits <- list(a = lm(mpg ~ wt, mtcars))
    fits$more <- lapply(1:2, function(k) glm(mpg ~ poly(hp, k), data = mtcars))
    summary(lm(mpg ~ qsec, mtcars))
    for (k in 1:2) one <- lm(mpg ~ poly(wt, k + 1), mtcars)
    slopes <- replicate(40, coef(lm(mpg ~ wt, mtcars[sample(32), ]))[2])
    t.test(mpg ~ am, mtcars)
    plot(cars); png("cars.png"); plot(cars); dev.off()
    results <- list(first = head(cars))
    """
    run = rb.reproduce(write_paper(tmp_path / "paper", {"a.R": code}), output=tmp_path / "out")
    assert run.origins.loc["model", "line"].to_dict() == {
        "m (a.R:1)": 1,
        "m": 2,
        "fits$a": 3,
        "fits$more[[1]]": 4,
        "fits$more[[2]]": 4,
        "a.R:5": 5,
        "one": 6,
        "a.R:6": 6,
    }
    expected = r_values(
        "m <- MASS::rlm(dist ~ speed, cars)",
        {"m": "coef(m)", "predicted": "predict(m, cars)", "p": "t.test(mpg ~ am, mtcars)$p.value"},
    )
    assert_same_bits(run.models["m"].coefficients["estimate"], expected["m"])
    assert run.tables["a.R:8"].loc[0, "p_value"] == expected["p"]
    assert run.tables["results$first"].shape == (6, 2)
    assert "Residual standard error" in by_line(run, "output")[5]
    assert run.figures.keys() == {"a.R:9", "cars.png"}
    assert "not kept" in run.origins.index

    loaded = rb.load(tmp_path / "out/results.rbridge", trusted=True)
    assert loaded == run
    cars = dataset("datasets", "cars")
    assert_same_bits(loaded.models["m"].predict(cars), expected["predicted"])
    port = {"(Intercept)": cars["dist"].mean()}
    assert rb.validation.compare(loaded.models["m (a.R:1)"], port).passed


def test_code_behaves_as_under_rscript(tmp_path):
    code = """
    set.seed(3)
    fit_in <- function(d) { k <- 2; lm(dist ~ poly(speed, k), d) }
    m <- fit_in(cars)
    print(m$call); print(update(m, . ~ 1, data = cars)$call)
    sink("log.txt")
    print("diverted")
    sink()
    source("slow.R")
    r <- tryCatch(source("part.R"), error = function(e) "caught")
    cat(r, exists("after"), runif(1), interactive(), getOption("warn"), "\\n")
    fit_in
    """
    files = {"a.R": code, "part.R": "stop('here')\nafter <- 1", "slow.R": "Sys.sleep(0.5)"}
    run = rb.reproduce(folder := write_paper(tmp_path, files), scripts=["a.R"])
    seconds = run.steps.set_index("code")["seconds"]
    assert seconds['source("slow.R")'] < 0.5 <= seconds["Sys.sleep(0.5)"]
    without_code = lambda text: text.partition("<bytecode")[0]  # noqa: E731
    assert without_code("".join(run.steps["output"])) == without_code(rscript("a.R", cwd=folder))
    assert run.files["log.txt"].content == (folder / "log.txt").read_bytes()


@pytest.mark.parametrize(
    ("ending", "message"),
    [("tools::pskill(Sys.getpid(), 9)", "was killed"), ("Sys.sleep(600)", "within 4 s")],
)
def test_a_crash_or_timeout_keeps_what_was_gathered(ending, message, tmp_path):
    files = {
        "1.R": f"m <- lm(dist ~ speed, cars)\n{ending}\nnever <- 1",
        "2.R": "coef(m)\nlater <- lm(mpg ~ wt, mtcars)",
    }
    run = rb.reproduce(write_paper(tmp_path, files), timeout=4 if "sleep" in ending else None)
    assert run.models.keys() == {"m", "later"}
    assert list(run.steps["status"]) == ["ok", "failed", "not run", "failed", "ok"]
    assert message in run.steps.loc[1, "error"]
    assert list(run.steps["follows_from"]) == ["", "", "1.R:2", "1.R:2", ""]


def test_a_document_that_is_cut_short_fails_with_its_chunk(tmp_path):
    text = "```{r}\nx <- 1\ntools::pskill(Sys.getpid(), 9); y <- 2\nz <- 3\n```\n"
    text += "`r y`\n```{r, eval=FALSE}\nskipped\n```\n```{r}\nz <- 3\n```\n"
    run = rb.reproduce(write_paper(tmp_path, {"a.Rmd": text}))
    assert list(run.steps["status"]) == ["failed", "ok", "failed"] + ["not run"] * 4
    assert list(run.steps["line"]) == [0, 2, 3, 3, 4, 6, 11]
    assert list(run.steps["follows_from"]) == ["a.Rmd:3", "", ""] + ["a.Rmd:3"] * 4
    assert "2 failed, from 1 first cause." in run.explanation


def test_ctrl_c_keeps_what_was_gathered(tmp_path, press_ctrl_c):
    code = "m <- lm(dist ~ speed, cars)\n{file.create('waiting'); Sys.sleep(60)}"
    folder, is_over = write_paper(tmp_path / "paper", {"1.R": code, "2.R": "1"}), threading.Event()

    def interrupt():
        while not any(tmp_path.rglob("waiting")):
            if is_over.wait(0.05):
                return
        press_ctrl_c()

    threading.Thread(target=interrupt).start()
    try:
        assert main(["reproduce", str(folder), "--output", str(tmp_path / "out")]) == 130
    finally:
        is_over.set()
    run = rb.load(tmp_path / "out/results.rbridge")
    assert (run.verdict, list(run.origins.loc["model"].index)) == ("interrupted", ["m"])
    assert run.models["m"].stats.n_obs == 50


WRITES = """
m <- lm(dist ~ speed, cars)
write.csv(round(coef(summary(m))[, 1:2], 3), "table.csv")
write.table(data.frame(term = names(coef(m)), b = coef(m)), "b.tsv", sep = "\\t", row.names = FALSE)
saveRDS(list(b = coef(m)), "b.rds")
cat("The slope is", round(coef(m)[2], 2), "for 50 cars.\\n", file = "note.txt")
"""


@pytest.fixture
def published(tmp_path):
    """With the files that plain R writes."""
    folder = write_paper(tmp_path / "paper", {"a.R": WRITES})
    rscript("a.R", cwd=folder)
    return folder


def test_the_authors_files_are_reproduced(published, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(published)
    before = contents(published)
    assert main(["reproduce", "."]) == 0
    assert contents(published) == before
    run = rb.load(tmp_path / "paper-reproduced/results.rbridge")
    assert run.checks["matching"].to_dict() == {
        "b.rds": 2,
        "b.tsv": 2,
        "note.txt": 2,
        "table.csv": 4,
    }
    assert "paper: reproduced" in capsys.readouterr().out
    lock = rb.Environment.from_file(tmp_path / "paper-reproduced/environment.lock")
    assert f"r='{run.provenance.r_version}'" in repr(lock)


def test_a_wrong_number_in_each_kind_of_file_is_reported(published, tmp_path):
    for name, old, new in [
        ("table.csv", "0.416", "0.417"),
        ("b.tsv", "3.9324", "3.9325"),
        ("note.txt", "3.93", "3.39"),
    ]:
        (published / name).write_text((published / name).read_text().replace(old, new))
    rscript("-e", "x <- readRDS('b.rds'); x$b[1] <- -17.58; saveRDS(x, 'b.rds')", cwd=published)
    assert main(["reproduce", str(published), "--output", str(tmp_path / "out")]) == 3
    run = rb.load(tmp_path / "out/results.rbridge")
    assert list(run.checks["differing"]) == [1] * 4
    wrong = run.numbers[run.numbers["status"] == "differs"].set_index("file")
    assert wrong.loc["table.csv"].tolist()[:3] == ["row 2, column Std. Error", "0.417", "0.416"]
    assert "0.417" in (tmp_path / "out/report.html").read_text()


def test_a_readers_own_draws_mark_nothing_as_unseeded(tmp_path):
    # Like readr's, this reader draws a name for its own use.
    code = """
    read_it <- function(path) { sample(letters); read.csv(path) }
    environment(read_it) <- asNamespace("data.table")
    d <- read_it("d.csv")
    noisy <- transform(read_it("d.csv"), v = v + rnorm(1))
    """
    run = rb.reproduce(write_paper(tmp_path, {"a.R": code, "d.csv": "v\n1"}))
    assert run.origins.loc["table", "unseeded"].to_dict() == {"d": False, "noisy": True}


def test_a_variable_from_another_script_is_listed_and_marks_the_table(tmp_path):
    files = {"siteA.R": "r1 <- 1\nr2 <- 2", "siteB.R": "r1 <- 3\nt <- data.frame(r = c(r1, r2))"}
    run = rb.reproduce(write_paper(tmp_path, files))
    assert run.repairs.to_numpy().tolist() == [
        ["siteB.R", 2, "borrowed", "It uses r2, which siteA.R:2 set."]
    ]
    assert run.origins.loc[("table", "t"), "borrows"] == "r2, which siteA.R:2 set"


def test_what_is_left_out_is_noted(tmp_path):
    code = """
    for (i in 1:30) m <- lm(mpg ~ wt, mtcars[-i, ])
    small <- as.data.frame(matrix(1, 2000, 10))
    large <- as.data.frame(matrix(1, 2e5, 2))
    tools::pskill(Sys.getpid(), 9)
    """
    run = rb.reproduce(write_paper(tmp_path, {"a.R": code}))
    assert list(run.models) == ["m"] and run.origins.loc["not kept", "line"].tolist() == [1]
    assert list(run.tables) == ["small"]
    assert "R was stopped" in run.origins.loc[("table", "large"), "note"]


def test_a_script_that_is_not_text_costs_only_itself(tmp_path):
    files = {"a.R": "m <- lm(dist ~ speed, cars)", "b.R": "x <- 1".encode("utf-16")}
    run = rb.reproduce(write_paper(tmp_path, files))
    ((script, _, error),) = failures(run)
    assert list(run.models) == ["m"] and script == "b.R" and "UTF-16" in error


def test_a_missing_package_is_one_first_cause_and_lends_no_namesake(tmp_path):
    code = """
    require(no.such.package)
    a <- extract(list(1), 1)
    b <- another_of_its_functions()
    c <- no.such.package::third()
    """
    run = rb.reproduce(write_paper(tmp_path, {"a.R": code}))
    assert list(run.steps["follows_from"]) == ["", "", "a.R:2", "a.R:2"]
    assert "no.such.package could not be attached" in by_line(run, "error")[2]


def test_targets_that_need_a_failed_one_follow_from_it(tmp_path):
    targets = "tar_target(a, stop('here')),\ntar_target(b, a + 1),\ntar_target(c, b + a)"
    run = rb.reproduce(write_paper(tmp_path, {"_targets.R": f"library(targets)\nlist({targets})"}))
    left = run.steps[run.steps["status"] != "ok"]
    assert left[["line", "follows_from"]].to_numpy().tolist() == [
        [2, ""],
        [3, "_targets.R:2"],
        [4, "_targets.R:2"],
    ]


def test_a_name_holds_its_last_model_and_a_broken_block_stays_whole(tmp_path):
    code = """
    m <- lm(mpg ~ wt, mtcars)
    m <- lm(mpg ~ hp, mtcars)
    m <- lm(mpg ~ wt, mtcars)
    d <- mtcars
    if (FALSE) {
    x <- 1 1
    d <- d[1:10, ]
    }
    whole <- lm(mpg ~ wt, d)
    """
    run = rb.reproduce(write_paper(tmp_path, {"a.R": code}))
    assert run.models["m"].formula == "mpg ~ wt" and len(run.models) == 4
    assert run.models["whole"].stats.n_obs == 32
    assert run.origins.loc[("model", "whole"), "may_rest_on"] == "a.R:5"


def test_models_that_share_their_data_store_it_once(tmp_path):
    code = """
    set.seed(1)
    d <- data.frame(x = rnorm(5000), y = rnorm(5000))
    fits <- lapply(1:5, function(k) lm(y ~ x, d, offset = k * x))
    """
    run = rb.reproduce(write_paper(tmp_path / "paper", {"a.R": code}))
    run.save(tmp_path / "run.rbridge")
    column = run.tables["d"]["y"].to_numpy().tobytes()
    with zipfile.ZipFile(tmp_path / "run.rbridge") as archive:
        holders = [name for name in archive.namelist() if column in archive.read(name)]
    assert sorted(name.rpartition(".")[2] for name in holders) == ["arrow", "part"]
    loaded = rb.load(tmp_path / "run.rbridge", trusted=True)
    for name, model in run.models.items():
        assert loaded.models[name].r_model.payload == bytes(model.r_model.payload)


def test_the_report_escapes_the_papers_text(tmp_path):
    evil = "<script>alert(1)</script>"
    code = f"""
    `{evil}` <- data.frame(`{evil}` = "{evil}", y = 1, check.names = FALSE)
    `<img src=x>` <- lm(y ~ 1, `{evil}`)
    cat("{evil}"); stop("{evil}")
    write.csv(`{evil}`, "<b>.csv")
    """
    files = {"<i>.R": code, "<b>.csv": f"a,b\n{evil},2"}
    rb.reproduce(write_paper(tmp_path / "<u>", files)).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert not any(tag in page for tag in ("<img", "<b>", "<i>", "<u>", "http:", "https:"))
    assert page.count("<script") == 1 and evil not in page
    assert page.index("Differs") < page.index("<h2>")


def test_the_plan_runs_nothing_and_says_what_it_would(tmp_path, capsys):
    mark = f"file.create('{tmp_path}/ran')"
    files = {
        ".Rprofile": mark,
        "code/2_fit.Rmd": f"---\nparams:\n  a: !r {mark}\n---\n"
        f"```{{r, eval={mark}}}\nmgcv::gam(d)\n```\n",
        "code/1_load.R": f"d <- {mark}\n"
        "for (p in c('nlme', 'MASS')) library(p, character.only = TRUE)",
    }
    folder = write_paper(tmp_path / "paper", files)
    plan = rb.plan_reproduction(folder)
    assert list(plan.packages.index) == ["R", "MASS", "knitr", "mgcv", "nlme"]
    expected = {
        "script": ["code/1_load.R", "code/2_fit.Rmd"],
        "folder": [".", "code"],
        "session": 1,
    }
    pd.testing.assert_frame_equal(plan.scripts, pd.DataFrame(expected))
    assert main(["reproduce", str(folder), "--plan"]) == 0
    assert "confined" in capsys.readouterr().out
    assert not (tmp_path / "ran").exists()


def test_bad_arguments_lose_nothing(published, tmp_path):
    mine = write_paper(tmp_path / "mine", {"notes.txt": "mine"})
    with pytest.raises(FileExistsError, match="holds other files"):
        rb.reproduce(published, output=mine)
    with pytest.raises(ValueError, match="never changed"):
        rb.reproduce(published, output=published / "out")
    with pytest.raises(ValueError, match="The nearest is 'a.R'"):
        rb.reproduce(published, scripts=["b.R"])
    with pytest.raises(ValueError, match="has no .R"):
        rb.reproduce(mine)
    assert list(contents(mine)) == [mine / "notes.txt"]
