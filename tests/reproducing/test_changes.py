"""No paper is reproduced once a saved number, sign or label has been changed."""

import csv
import random
import zipfile
from collections import Counter

import numpy as np
import openpyxl
import pytest

from rbridge.reproducing import chance
from rbridge.reproducing.verdict import judge
from tests.reproducing import publish, write_paper
from tests.reproducing.changes import change, finished_run

FITS = """
m <- glm(low ~ age + lwt + factor(race) + smoke, binomial, MASS::birthwt)
t <- data.frame(term = names(coef(m)), coef(summary(m)), row.names = NULL)
"""
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
CODES = {
    "t.csv": "write.csv(coef(summary(m)), 't.csv')",
    "rounded.csv": "write.csv2(format(t, digits = 2), 'rounded.csv', row.names = FALSE)",
    "t.tsv": "write.table(t, 't.tsv', sep = '\\t', row.names = FALSE)",
    "spaced.txt": "write.table(round(vcov(m), 5), 'spaced.txt')",
    "t.csv.gz": "write.csv(t, gzfile('t.csv.gz'))",
    "t.json": "jsonlite::write_json(list(terms = t, aic = AIC(m)), 't.json', digits = 7)",
    "t.rds": "saveRDS(list(terms = t, b = coef(m)), 't.rds')",
    "t.tex": "writeLines(knitr::kable(t, 'latex', digits = 3), 't.tex')",
    "t.html": "writeLines(knitr::kable(t, 'html', digits = 3), 't.html')",
    "log.txt": "sink('log.txt')\nsummary(m)\nsummary(fitted(m))\nanova(m)\nexp(coef(m))\n"
    "with(m$data, t.test(bwt ~ smoke))\ncat('AIC', AIC(m), 'for', nobs(m), 'births\\n')\nsink()",
    # The default R writes neither Excel nor Word, so these fill in the parts of an empty file.
    "t.xlsx": """cell <- function(x) sprintf(if (is.numeric(x)) "<c t='n'><v>%s</v></c>" else
  "<c t='inlineStr'><is><t>%s</t></is></c>", x)
rows <- c(paste(cell(names(t)), collapse = ""), do.call(paste0, lapply(t, cell)))
sheet <- c("<worksheet><sheetData>", sprintf("<row>%s</row>", rows), "</sheetData></worksheet>")
writeLines(sheet, "book/xl/worksheets/sheet1.xml")
pack <- function(folder, file) writeBin(stored_zip(folder), file)
pack("book", "t.xlsx")""",
    "t.docx": f"""rows <- rbind(names(t), as.matrix(format(t, digits = 2)))
rows[] <- sprintf("<w:tc><w:t>%s</w:t></w:tc>", rows)
rows <- sprintf("<w:tr>%s</w:tr>", apply(rows, 1, paste, collapse = ""))
page <- c("<w:document xmlns:w='{WORD}'><w:body><w:tbl>", rows, "</w:tbl></w:body></w:document>")
dir.create("page/word", recursive = TRUE); writeLines(page, "page/word/document.xml")
pack("page", "t.docx"); unlink(c("page", "book/xl/worksheets/sheet1.xml"), recursive = TRUE)""",
}
ZIP = """
stored_zip <- function(folder) {
  bytes <- function(x, n) as.raw(unlist(lapply(x, function(one) one %/% 256^(1:n - 1) %% 256)))
  body <- index <- raw()
  for (name in paths <- list.files(folder, recursive = TRUE, all.files = TRUE)) {
    content <- readBin(file.path(folder, name), "raw", 1e6)
    sum <- as.numeric(paste0("0x", digest::digest(content, "crc32", serialize = FALSE)))
    facts <- c(bytes(c(20, 0, 0, 0, 33), 2), bytes(c(sum, rep(length(content), 2)), 4),
      bytes(c(nchar(name), 0), 2))
    index <- c(index, charToRaw("PK\\1\\2"), bytes(20, 2), facts, raw(10), bytes(length(body), 4),
      charToRaw(name))
    body <- c(body, charToRaw("PK\\3\\4"), facts, charToRaw(name), content)
  }
  c(body, index, charToRaw("PK\\5\\6"), raw(4), bytes(rep(length(paths), 2), 2),
    bytes(c(length(index), length(body)), 4), raw(2))
}
"""
REPORT = f"""
# Births

```{{r}}
{FITS}
summary(m)
exp(coef(m))
knitr::kable(t, digits = 3)
```
"""
RENDER = "rmarkdown::render('b.Rmd', rmarkdown::html_document(keep_md = TRUE, theme = NULL))"
FILES = [*CODES, "b.md", "b.html"]


def verdict_of(run, checker):
    checker.check()
    return judge(run.steps, checker, 0, False)[0]


def test_no_change_passes_in_any_format(tmp_path):
    folder = tmp_path / "paper"
    openpyxl.Workbook().save(tmp_path / "empty.xlsx")
    zipfile.ZipFile(tmp_path / "empty.xlsx").extractall(folder / "book")
    (folder / "book/xl/worksheets/sheet1.xml").rename(folder / "book/xl/worksheets/.kept")
    files = {"a.R": FITS + ZIP + "\n".join(CODES.values()), "b.Rmd": REPORT}
    publish(folder, files, f"source('a.R', print.eval = TRUE); {RENDER}")
    chooser, verdicts, passed = random.Random(1), Counter(), []
    with finished_run(folder, tmp_path / "scratch/run") as (run, checker):
        assert verdict_of(run, checker) == "reproduced"
        assert {check.theirs for check in checker.checks if check.counts()["matches"]} == set(FILES)
        for name in FILES:
            # The other files match, as has been seen, and need not be compared each time.
            makers, original = dict(checker.makers.of), (folder / name).read_bytes()
            ours = next(check.ours for check in checker.checks if check.theirs == name)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(checker.makers, "of", {ours: makers[ours]})
                patch.setattr("rbridge.reproducing.checks.not_made_again", lambda *_: {})
                assert verdict_of(run, checker) == "reproduced"
                for kind in ("number", "sign", "label") * 25:
                    what = change(folder / name, kind, chooser)
                    verdicts[verdict := verdict_of(run, checker)] += 1
                    passed += [(name, what)] * (verdict not in ("differs", "incomplete"))
                    (folder / name).write_bytes(original)
            checker.check()
    assert passed == [] and verdicts.total() > 1000 and verdicts["differs"] > 0.9 * verdicts.total()


def test_nothing_ten_spreads_away_is_put_down_to_chance(tmp_path, monkeypatch):
    """Each column is a mean of 100 normal draws, so its spread is 0.1. One run gives all reruns."""
    code = "write.csv(t(colMeans(matrix(rnorm(100 * 5, 5), 100))), 't.csv', row.names = FALSE)"
    folder = write_paper(tmp_path / "paper", {"a.R": code, "t.csv": "V1,V2,V3,V4,V5\n5,5,5,5,5"})
    draws, statuses = np.random.default_rng(1), {"right": Counter(), "wrong": Counter()}

    def save(path, values):
        with path.open("w") as file:
            csv.writer(file).writerows([[f"V{n + 1}" for n in range(5)], values])

    with finished_run(folder, tmp_path / "scratch/run") as (run, checker):

        def again(*_, **__):
            while True:
                save(run.copy.root / "t.csv", draws.normal(5, 0.1, 5))
                yield run.copy

        monkeypatch.setattr(run, "again", again)
        monkeypatch.setattr(chance, "say", lambda message: None)
        for _ in range(150):
            saved = [*draws.normal(5, 0.1, 4), 5 + draws.choice([-1, 1]) * 1.01]
            save(folder / "t.csv", saved)
            next(again())
            checker.check()
            chance.measure(run, checker.checks)
            for value in checker.checks[0].values:
                statuses["wrong" if "V5" in value.pair.where else "right"][value.status] += 1
    assert statuses["wrong"]["random"] == 0 and statuses["wrong"]["differs"] > 140
    assert statuses["right"]["random"] > 595 and statuses["right"]["differs"] <= 1
