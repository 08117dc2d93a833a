"""A small paper for each thing that stops real ones from running."""

import json

import pytest

import rbridge as rb
from tests.reproducing import contents, failures, write_paper
from tests.support import assert_same_bits, r_values

DATA = "x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.3\n"
FIT = "m <- lm(y ~ x, d)\n"
READ = "d <- read.csv('data/d.csv')\n"
# By obstacle: the files beside data/d.csv, and the kinds of repair that they need.
PAPERS = {
    "shared objects": ({"b_load.R": READ, "a_fit.R": FIT}, set()),
    "order by files": (
        {"z.R": READ + "saveRDS(d, 'clean.rds')", "a.R": "d <- readRDS('clean.rds')\n" + FIT},
        set(),
    ),
    "a file's name in a variable": (
        {"z.R": READ + "out <- 'c.rds'\nsaveRDS(d, out)", "a.R": "d <- readRDS('c.rds')\n" + FIT},
        set(),
    ),
    "scripts that start other Rs": (
        {"run.R": "system('Rscript a.R; exit 1'); stop()", "a.R": READ + FIT},
        set(),
    ),
    "a Quarto include": (
        {
            "a.qmd": "{{< include _b.qmd >}}\n\n```{r}\n" + FIT + "```\n",
            "_b.qmd": "```{r}\n" + READ + "```\n",
        },
        set(),
    ),
    "code that renv cannot read": (
        {"a.R": "o <- '{'\nglue::glue('a', .open = o)\n" + READ + FIT},
        set(),
    ),
    "order by numbers": (
        {
            "1_a.R": READ + "d$x <- d$x + 1",
            "2_b.R": "d$x <- d$x * 2",
            "10_c.R": "d$x <- d$x / 2 - 1\n" + FIT,
        },
        set(),
    ),
    "two later scripts that set the names": (
        {"fig.R": "d <- rbind(pa, pb)\n" + FIT}
        | dict.fromkeys(["one.R", "two.R"], READ + "pa <- d[1:2, ]\npb <- d[3:5, ]"),
        set(),
    ),
    "numbers with several parts": (
        {"1. y.R": READ + "d$x <- d$x - 1", "1.2 x.R": "d$x <- d$x + 1\n" + FIT},
        set(),
    ),
    "a master script": (
        {
            "run_all.R": "for (f in c('z.R', 'a.R')) source(file.path('code', f))",
            "code/z.R": READ,
            "code/a.R": FIT,
            "code/scratch.R": "stop('not part of the paper')",
        },
        set(),
    ),
    "an .Rprofile": (
        {
            ".Rprofile": "source('renv/activate.R')\nload_d <- function() read.csv('data/d.csv')",
            "renv/activate.R": "stop('bootstrapping')",
            "a.R": "d <- load_d()\n" + FIT,
        },
        {"installing"},
    ),
    "packrat": (
        {".Rprofile": "source('packrat/init.R')", "a.R": "packrat::restore()\n" + READ + FIT},
        {"installing"},
    ),
    "another working folder": ({"code/a.R": "d <- read.csv('../data/d.csv')\n" + FIT}, set()),
    "a project in a subfolder, which nothing marks": (
        {
            "p/own/d.csv": DATA,
            "q/own/d.csv": DATA.replace("2.1", "9"),
            "p/code/a.R": "library(here)\nstopifnot(file.exists('own', here(here('own'))))\n"
            "d <- read.csv(here('own', 'd.csv'))\n" + FIT,
        },
        {"path"},
    ),
    "an unattached package": ({"a.R": READ + "ginv(diag(2))\n" + FIT}, {"package"}),
    "packages from a vector": (
        {"a.R": "p <- c('nlme', 'MASS')\nlapply(p, library, character.only = TRUE)\n" + READ + FIT},
        set(),
    ),
    "pacman": (
        {
            "a.R": "if (!require(pacman)) install.packages('pacman')\n"
            "pacman::p_load(MASS, 'nlme')\n"
            "stopifnot('package:nlme' %in% search())\n" + READ + FIT
        },
        {"installing"},
    ),
    "install.packages": ({"a.R": "install.packages('MASS')\n" + READ + FIT}, {"installing"}),
    "View and windows": ({"a.R": READ + "View(d)\nwindows(5, 4)\nquartz()\n" + FIT}, {"screen"}),
    "rstudioapi": (
        {
            "data/a.R": "setwd(dirname(rstudioapi::getActiveDocumentContext()$path))\n"
            "d <- read.csv('d.csv')\n" + FIT
        },
        {"rstudio"},
    ),
    "getSrcDirectory": (
        {"data/a.R": "setwd(getSrcDirectory(function(x) x))\nd <- read.csv('d.csv')\n" + FIT},
        {"rstudio"},
    ),
    "data that is not UTF-8": (
        {
            "names.csv": "name\nZürich € Süd\n".encode("cp1252"),
            "a.R": (
                "stopifnot(read.csv('names.csv')$name == 'Zürich € Süd')\n" + READ + FIT
            ).encode("cp1252"),
        },
        {"encoding"},
    ),
    "setwd": (
        {"a.R": "setwd('C:/Users/x/Dropbox/Study/Data')\nd <- read.csv('d.csv')\n" + FIT},
        {"path"},
    ),
    "an absolute path": ({"a.R": "d <- read.csv('/Users/x/study/data/d.csv')\n" + FIT}, {"path"}),
    "backslashes and case": ({"a.R": "d <- read.csv('Data\\\\D.CSV')\n" + FIT}, {"path"}),
    "a reader in compiled code": (
        {
            "a.R": "d <- data.table::fread('~/study/D.csv')\n"
            "foreign::write.dta(d, 'data/d.dta'); haven::write_sav(d, 'data/d.sav')\n"
            "d <- foreign::read.spss('./mySources/data/d.sav', to.data.frame = TRUE)\n"
            "d <- haven::read_dta('mySources/data/d.dta')\n" + FIT
        },
        {"path"},
    ),
    "a missing output folder": (
        {"a.R": READ + FIT + "write.csv(d, 'out/a/d2.csv')\npdf('figs/a.pdf'); plot(d); dev.off()"},
        {"folder"},
    ),
    "a package that works in a temporary folder": (
        {
            "a.R": "back <- setwd(tempdir()); dir.create('lib'); writeLines('', 'lib/a')\n"
            "stopifnot(file.exists('lib/a')); setwd(back)\n" + READ + FIT
        },
        set(),
    ),
    "R Markdown": (
        {
            "docs/a.Rmd": "Text\n```{r one label}\nd <- read.csv('../data/d.csv')\n```\n"
            "```{r one label}\n" + FIT + "```\n"
        },
        {"document"},
    ),
    "Quarto": (
        {"a.qmd": "```{r}\n#| eval: false\nstop()\n```\n\n```{r}\n" + READ + FIT + "```\n"},
        set(),
    ),
    "targets": (
        {
            "R/fit.R": "fit_it <- function(d) lm(y ~ x, d)",
            "_targets.R": "library(targets)\ntar_source()\n"
            "list(tar_target(d, read.csv('C:/x/d.csv')),\n tar_target(m, fit_it(d)))",
        },
        {"pipeline", "path"},
    ),
    "drake": (
        {
            "make.R": "drake::r_make()",
            "_drake.R": "library(drake)\nplan <- drake_plan(d = read.csv('data/d.csv'),\n"
            " m = lm(y ~ x, d))\ndrake_config(plan)",
        },
        {"pipeline"},
    ),
}


@pytest.fixture(scope="module")
def slope():
    setup = f"d <- read.csv(text = {json.dumps(DATA)})"
    return r_values(setup, {"coefficients": "coef(lm(y ~ x, d))"})["coefficients"]


@pytest.mark.parametrize("obstacle", PAPERS)
@pytest.mark.slow
def test_it_runs_without_an_edit(obstacle, slope, tmp_path):
    files, repairs = PAPERS[obstacle]
    folder = write_paper(tmp_path / "a paper's folder", {"data/d.csv": DATA, **files})
    before = contents(folder)
    run = rb.reproduce(folder)
    assert failures(run) == []
    assert run.verdict == "ran, not checked"
    assert_same_bits(run.models["m"].coefficients["estimate"], slope)
    assert set(run.repairs["kind"]) - {"borrowed"} == repairs
    assert contents(folder) == before


def test_a_path_that_fits_two_files_or_another_folder_is_not_guessed(tmp_path):
    code = """
    a <- read.csv("C:/study/d.csv")
    b <- read.csv("2021/d.csv")
    c <- read.csv("C:/study/2020/d.csv")
    """
    files = {"2019/d.csv": "v\n19", "2020/d.csv": "v\n20", "a.R": code}
    run = rb.reproduce(write_paper(tmp_path, files))
    assert list(run.steps["status"]) == ["failed", "failed", "ok"]
    assert run.tables["c"].loc[0, "v"] == 20


def test_a_folder_that_tells_files_apart_is_never_ignored(tmp_path):
    code = """
    a <- read.csv("C:/study/2019/survey.csv")
    b <- read.csv("/Users/x/main/scores.csv")
    c <- read.csv("study2/results.csv")
    write.csv(data.frame(v = 2), "C:/study/clean/data.csv")
    d <- read.csv("study2/raw/data.csv")
    e <- read.csv("data/pilot/raw/data.csv")
    f <- read.csv("mine/raw/data.csv")
    g <- read.csv("other/raw/data.csv")
    raw <- read.csv("raw/data.csv")
    """
    names = ["data/2020/survey.csv", "pilot/scores.csv", "results.csv", "raw/data.csv"]
    run = rb.reproduce(write_paper(tmp_path, {"a.R": code} | dict.fromkeys(names, "v\n1")))
    assert list(run.steps["status"]) == ["failed"] * 3 + [
        "ok",
        "failed",
        "failed",
        "ok",
        "failed",
        "ok",
    ]
    assert run.tables["raw"].loc[0, "v"] == 1


def test_each_study_sources_its_own_scripts(tmp_path):
    files = {
        f"{study}/{name}": code
        for study in ("one", "two")
        for name, code in [("clean.R", "d <- 1"), ("small.R", "source('clean.R')\nd")]
    }
    plan = rb.plan_reproduction(write_paper(tmp_path, files))
    assert plan.scripts.values.tolist() == [["one/small.R", "one", 1], ["two/small.R", "two", 2]]


def test_a_plan_reads_scripts_whatever_bytes_they_hold(tmp_path):
    odd = r"""
    x <- c("\227", '\xe9.csv', "\ud800", "\\227"); `\227` <- 1; f <- function(`\xff`) 2
    write.csv(x, "\227.csv"); source("\xe9.R"); c("\227" = 1); library("\227")
    # write.csv(x, "\227.csv")
    """
    files = {
        "a.R": odd + r"source('\303\251.R')",
        "é.R": "1",
        "b.Rmd": f"```{{r '\\227', child='\\227'}}\n{odd}```\n`r '\\227'`",
        "c.R": "größe + 1".encode("cp1252"),
        "d.R": b"#" * 100 + b"\0\r\n" + "größe <- 1".encode("cp1252"),
        "e.R": "x <- 1".encode("utf-16"),
    }
    plan = rb.plan_reproduction(write_paper(tmp_path, files))
    assert list(plan.scripts.iloc[:, 0]) == ["e.R", "a.R", "b.Rmd", "d.R", "c.R"]


def test_a_function_that_two_packages_have_is_not_guessed(tmp_path):
    run = rb.reproduce(write_paper(tmp_path, {"a.R": "m <- gam(dist ~ speed, data = cars)"}))
    assert "could not find function" in run.steps.loc[0, "error"]


def test_the_folder_is_not_changed_through_its_own_path_or_a_link(tmp_path):
    folder, outside = tmp_path / "paper", write_paper(tmp_path / "outside", {"kept.txt": "kept"})
    code = f"""
    setwd("{folder}")
    writeLines("new", "a.txt")
    file.copy("a.txt", "{folder}/b.txt")
    writeLines("new", file.path("{tmp_path}", "paper", "c.txt"))
    writeLines("new", "link.txt")
    unlink("{folder}/a.R")
    file.remove(file.path("{tmp_path}", "paper", "link.txt"))
    """
    (write_paper(folder, {"a.R": code}) / "link.txt").symlink_to(outside / "kept.txt")
    before = contents(tmp_path)
    run = rb.reproduce(folder)
    assert failures(run) == []
    assert contents(tmp_path) == before
    assert run.files.keys() == {"a.txt", "b.txt", "c.txt", "link.txt"}


def test_scripts_that_share_nothing_do_not_mask_each_other(tmp_path):
    files = {
        "a.R": "median <- function(x) 0",
        "b.R": "library(stats)\nt <- data.frame(m = median(1:3))",
    }
    assert rb.reproduce(write_paper(tmp_path, files)).tables["t"].loc[0, "m"] == 2


def test_jags_is_unseeded_whatever_rs_seed_is(tmp_path):
    code = """
    library(rjags)
    set.seed(1)
    jags <- jags.model(textConnection("model { x ~ dnorm(0, 1) }"), quiet = TRUE)
    draws <- coda.samples(jags, "x", 200, progress.bar = "none")
    """
    run = rb.reproduce(write_paper(tmp_path, {"a.R": code}))
    assert type(run.models["draws"]).__name__ == "JagsSamples"
    assert run.origins.loc[("model", "draws"), "unseeded"]
