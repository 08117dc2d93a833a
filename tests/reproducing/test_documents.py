"""Documents run as their own tools would run them."""

import pytest

import rbridge as rb
from tests.reproducing import failures, publish, write_paper
from tests.support import rscript

FIT = "m <- lm(dist ~ speed, cars)"
QUARTO = f"""
---
title: Brakes
execute:
  eval: false
knitr:
  opts_chunk:
    error: true
---

```{{r}}
switched_off <- 1
```

```{{r}}
#| eval: true
stop("meant to be shown")
{FIT}
t <- data.frame(rmarkdown::metadata$title, exists("switched_off"))
```
"""


def chunk(code, options=""):
    return f"```{{r {options}}}\n{code}\n```\n\n"


def test_quartos_header_holds_for_a_paper_and_a_workspace(tmp_path):
    folder = write_paper(tmp_path, {"a.qmd": QUARTO})
    run = rb.reproduce(folder)
    with rb.Workspace() as r:
        r.source(folder / "a.qmd")
        assert r["t"].loc[0].tolist() == run.tables["t"].loc[0].tolist() == ["Brakes", False]
    assert failures(run) == [] and "m" in run.models


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.Rmd": chunk("knitr::read_chunk('parts.R')") + chunk("", "fit"),
            "parts.R": f"## ---- fit\n{FIT}\n## ---- unused\nstop()",
        },
        {
            "run_all.R": "rmarkdown::render('a.Rmd', params = list(k = 2))\nsource('b.R')",
            "a.Rmd": "---\noutput: pdf_document\nparams:\n  k: 1\n---\n"
            + chunk(f"stopifnot(params$k == 2)\n{FIT}"),
            "b.R": "coef(m)",
        },
        {
            "index.Rmd": "---\nsite: bookdown::bookdown_site\n---\n"
            + chunk("library(MASS); d <- cars"),
            "01-fit.Rmd": chunk("library(stats)\nm <- rlm(dist ~ speed, d)"),
        },
        {
            "_targets.R": "library(targets)\n"
            "list(tar_target(r, rmarkdown::render('a.Rmd', 'word_document')))",
            "a.Rmd": chunk(FIT),
        },
    ],
    ids=["read_chunk", "a master renders to PDF", "bookdown", "a pipeline renders"],
)
@pytest.mark.slow
def test_it_runs_without_a_false_failure(files, tmp_path):
    run = rb.reproduce(write_paper(tmp_path, files))
    assert (failures(run), run.not_run, list(run.models)) == ([], (), ["m"])


def test_a_document_goes_on_past_inline_code_and_options_that_fail(tmp_path):
    text = chunk("citation <- no_such_function()") + "See `r citation`.\n\n"
    text += chunk("1", "twice, eval=no_such_switch") + chunk("2", "a, echo=)")
    text += chunk(FIT, "twice")
    run = rb.reproduce(write_paper(tmp_path, {"a.Rmd": text}))
    assert [line for _, line, _ in failures(run)] == [2, 5, 7, 11]
    assert list(run.steps["follows_from"]).count("a.Rmd:2") == 1 and "m" in run.models
    assert list(run.repairs["repair"]) == ["The chunk label 'twice' was allowed to repeat."]


REPORT = """
---
title: Results of 2019
date: "`r format(Sys.time(), '%d %B %Y')`"
output: html_document
---

# Part 1

We had 50 cars, and the slope is `r round(coef(lm(dist ~ speed, cars))[2], 2)`.

```{r, include=FALSE}
WIDTH
```

```{r, cache=TRUE, cache.path="kept/"}
library(mgcv)
summary(mtcars[1:7])
summary(lm(mpg ~ wt * hp, mtcars))
colMeans(mtcars) * 1.25
knitr::kable(aggregate(mpg ~ cyl, mtcars, mean), digits = 2)
sessionInfo()
```
"""


@pytest.mark.slow
def test_a_report_matches_in_another_form_and_its_wrong_number_is_found(tmp_path):
    folder = write_paper(tmp_path, {"a.Rmd": REPORT.replace("WIDTH", "options(width = 60)")})
    rscript("-e", "rmarkdown::render('a.Rmd', quiet = TRUE, output_dir = 'docs')", cwd=folder)
    page = folder / "docs/a.html"
    page.write_text(page.read_text().replace("C.UTF-8", "en_GB.UTF-8/en_GB.UTF-8"))
    write_paper(folder, {"a.Rmd": REPORT.replace("WIDTH", "")})
    run = rb.reproduce(folder)
    assert run.verdict == "reproduced" and run.checks.loc["docs/a.html", "matching"] > 80

    page.write_text(page.read_text().replace("is 3.93", "is 3.39").replace("230.7", "203.7"))
    run = rb.reproduce(folder)
    wrong = run.numbers[run.numbers["status"] == "differs"]
    assert wrong[["authors", "ours", "statement"]].to_numpy().tolist() == [
        ["3.39", "3.93", "a.Rmd:9"],
        ["203.7", "230.7", "a.Rmd:17"],
    ]


def test_a_report_is_found_under_another_name_and_in_word(tmp_path):
    text = "---\noutput:\n  html_document:\n    df_print: paged\n---\n\n"
    text += chunk(f"{FIT}\nanova(m)") + "For the speed of the cars, p = `r anova(m)[1, 5]`.\n"
    render = "rmarkdown::render('a.Rmd', output_file = 'index.html', quiet = TRUE)"
    folder = publish(tmp_path, {"a.Rmd": text, "b.Rmd": chunk(f"coef({FIT})")}, render)
    rscript("-e", "rmarkdown::render('b.Rmd', 'word_document', quiet = TRUE)", cwd=folder)
    run = rb.reproduce(write_paper(folder, {"b.Rmd": chunk(f"-coef({FIT})"), "c.Rout": "[1] 2"}))
    assert run.checks["status"].to_dict() == {
        "b.docx": "differs",
        "index.html": "matches",
        "c.Rout": "not written",
    }


def test_a_report_without_computed_numbers_is_never_reproduced(tmp_path):
    files = {"a.Rmd": "We had 50 cars.\n" + chunk("x <- 12\nx")}
    run = rb.reproduce(publish(tmp_path, files, "knitr::knit('a.Rmd', quiet = TRUE)"))
    assert (run.verdict, run.exit_status) == ("ran, not checked", 4)


def test_code_that_knitr_would_tidy_keeps_its_lines(tmp_path):
    report = "Text\n\n```{r, tidy=function(code, ...) c('x <- 1', 'y <- 2')}\nx<-1;y<-2\n```\n"
    steps = rb.reproduce(write_paper(tmp_path, {"a.Rmd": report})).steps
    assert steps.loc[steps["code"].str.match("[xy]"), "line"].tolist() == [4, 4]


SWEAVE = r"""\documentclass{article}
\SweaveOpts{echo=FALSE}
\begin{document}
<<fit, results=tex, fig=TRUE, dev='tikz'>>=
library(MASS)
m <- lm(dist ~ speed, cars)
plot(cars)
@
Others found 7.6543. % 12.345
<<off, eval=false>>=
library(absent)
@
Distances varied ($SD = \Sexpr{round(sd(cars$dist), 3)}$) between cars.
\end{document}
"""


def test_a_sweave_document_runs_and_its_prose_is_not_computed(tmp_path):
    run = rb.reproduce(write_paper(tmp_path, {"a.Rnw": SWEAVE}))
    spread = rscript("-e", "cat(round(sd(cars$dist), 3))")
    assert failures(run) == [] and "m" in run.models
    assert "MASS" in run.packages.index and "absent" not in run.packages.index
    assert run.find(spread)[["label", "line"]].to_numpy().tolist() == [
        ["Distances varied between cars, SD", 13]
    ]
    assert run.find("7.6543").empty
