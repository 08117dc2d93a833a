"""RObject, R's own files, documents and plots."""

import gzip

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from tests.support import assert_same_bits, dataset, r_values, rscript

X, Y = [1.0, 2.0, 4.0], [5.0, 7.0, 8.5]


@pytest.fixture(scope="module")
def r():
    with rb.Workspace() as workspace:
        yield workspace


def test_an_object_has_parts_by_name_and_position():
    test = rb.call("t.test", X, Y)
    expected = r_values(
        "t <- t.test(c(1, 2, 4), c(5, 7, 8.5))", {"p": "t$p.value", "n": "names(t)"}
    )
    assert test["p.value"] == test[2] == expected["p"] == test.tidy().loc[0, "p_value"]
    assert test.keys() == list(expected["n"])
    assert "conf.int" in test and "conf" not in test
    with pytest.raises(KeyError, match="The nearest is 'p.value'"):
        test["p.val"]
    with pytest.raises(IndexError):
        test[99]


def test_slots_environments_and_empty_parts(r):
    r.run("setClass('Pair', representation(a = 'numeric', b = 'ANY'))")
    assert r.eval("new('Pair', a = 2.5)")["a"] == 2.5
    assert r.eval("list2env(list(b = 1L, a = 'x'))").keys() == ["a", "b"]
    assert r.eval("structure(list(none = NULL), class = 'mine')")["none"] is None
    assert repr(r.eval("y ~ x")[2]) == "x"


def test_objects_of_every_class_system_have_parts(r):
    r.run("""
    setClass('Tagged', contains = 'list', representation(unit = 'character', none = 'NULL'))
    Counter <- setRefClass('Counter', fields = list(n = 'numeric'))""")
    tagged = r.eval("new('Tagged', list(a = 1), unit = 'm')")
    assert tagged.keys() == ["a", "unit", "none"]
    assert (tagged["a"], tagged[np.int64(0)], tagged["unit"], tagged["none"]) == (1, 1, "m", None)
    assert r.eval("Counter$new(n = 2)").keys() == ["n"]
    assert r.eval("ggplot2::ggplot(cars)")["data"].shape == (50, 2)
    with pytest.raises(IndexError):
        r.eval("median")[0]


def test_an_object_finds_its_packages_methods_in_a_new_r(r, new_workers):
    model = r.eval("MASS::polr(Sat ~ Infl, MASS::housing, Freq, Hess = TRUE)")
    assert rb.call("summary", model).r_class == ("summary.polr",)


@pytest.mark.parametrize(
    "code",
    [
        "structure(as.list(1:1e5), class = 'long')",
        "structure(list(strrep('x', 1e6)), class = 'wide')",
        "do.call(lm, list(y ~ x, data.frame(x = 1:2e4, y = sin(1:2e4))))",
    ],
)
def test_prints_briefly_whatever_its_size(r, code):
    shown = repr(r.eval(code))
    assert len(shown.splitlines()) <= 51 and len(shown) < 8500


def test_an_object_is_saved_and_reaches_r_only_if_trusted(tmp_path):
    test = rb.call("t.test", X, Y)
    test.save(tmp_path / "test")
    sealed = rb.load(tmp_path / "test")
    assert repr(sealed) == repr(test)
    with pytest.raises(ValueError, match="trusted=True"):
        sealed["p.value"]
    sealed.save(tmp_path / "again")
    assert rb.load(tmp_path / "again", trusted=True)["p.value"] == test["p.value"]
    test.save(tmp_path / "test.rds")
    assert rscript("-e", "cat(class(readRDS('test.rds')))", cwd=tmp_path) == "htest"


def test_eval_gives_the_last_value_and_prints_nothing(r, capsys):
    r.run("model <- lm(dist ~ speed, cars)")
    expected = r_values("", {"sigma": "summary(lm(dist ~ speed, cars))$sigma"})
    assert r.eval("s <- summary(model); s$sigma") == expected["sigma"]
    assert capsys.readouterr().out == "" and "s" in r


@pytest.mark.parametrize(
    "setting", ["compress = 'bzip2'", "compress = 'xz'", "compress = FALSE", "version = 2"]
)
def test_rs_data_files_open_without_trust(setting, tmp_path):
    code = f"""
    d <- data.frame(n = 1:3, text = c("a", NA, "\\u00e9"), f = factor(c("u", "v", "u")))
    d$day <- as.Date("2020-01-01") + 0:2; d$sorted <- sort(c(3, 1, 2)); d$s <- as.character(4:6)
    table <- data.table::data.table(x = 1.5)
    saveRDS(d, "d.rds", {setting}); save(d, table, file = "all.RData", {setting})"""
    (tmp_path / "write.R").write_text(code)
    rscript("write.R", cwd=tmp_path)
    frame, objects = rb.read(tmp_path / "d.rds"), rb.read(tmp_path / "all.RData")
    assert list(frame["n"]) == [1, 2, 3] and frame["text"][2] == "é" and frame["s"][0] == "4"
    assert list(objects) == ["d", "table"] and objects["table"].loc[0, "x"] == 1.5
    pd.testing.assert_frame_equal(objects["d"], frame)


@pytest.mark.parametrize(
    "making",
    [
        "delayedAssign('x', writeLines('ran', 'ran')); save(x, file = 'f', eval.promises = FALSE)",
        "saveRDS(structure(1, note = function() 1), 'f')",
        "saveRDS(list(1, new.env()), 'f')",
        "saveRDS(t.test(1:9), 'f')",
        "saveRDS(list(1, function() 1), 'f', ascii = TRUE)",
        "d <- data.frame(a = 1); d$cell <- list(t.test(1:9)); saveRDS(d, 'f')",
        "saveRDS(structure(1, note = list(t.test(1:9))), 'f')",
        "saveRDS(structure(1, note = asS4(2)), 'f')",
        "saveRDS(structure(list(1), rbridge_shared = list(family = 'poisson')), 'f')",
    ],
)
def test_a_file_that_may_hold_code_needs_trust(making, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rscript("-e", making, cwd=tmp_path)
    with pytest.raises(ValueError, match="trusted=True"):
        rb.read("f")
    assert not (tmp_path / "ran").exists()
    rb.read("f", trusted=True)


def test_tibbles_open_without_trust(tmp_path):
    code = "d <- tibble::tibble(a = 1:2, cells = list(1:2, NULL)); attr(d, 'spec') <- t.test(1:9)"
    rscript("-e", f"{code}; saveRDS(dplyr::group_by(d, a), 'f')", cwd=tmp_path)
    assert list(rb.read(tmp_path / "f")["cells"][0]) == [1, 2]


def test_old_text_is_read_in_the_encoding_that_is_named(tmp_path):
    code = "x <- rawToChar(as.raw(c(233, 128))); d <- data.frame(text = c(x, NA), f = 1L); "
    code += "d$f <- structure(d$f, levels = x, class = 'factor'); save(d, file = 'f', version = 2)"
    rscript("-e", code, cwd=tmp_path)
    with pytest.raises(ValueError, match=r"rb.read\(path, encoding="):
        rb.read(tmp_path / "f")
    frame = rb.read(tmp_path / "f", encoding="cp1252")["d"]
    assert list(frame.loc[0]) == ["é€", "é€"] and pd.isna(frame.loc[1, "text"])


def test_a_model_in_an_rdata_file_finds_the_objects_beside_it(tmp_path):
    code = "half <- function(x) x / 2; m <- MASS::rlm(dist ~ half(speed), cars); save.image('w')"
    rscript("-e", code, cwd=tmp_path)
    fit = rb.from_r(rb.read(tmp_path / "w", trusted=True)["m"])
    expected = r_values(code, {"predicted": "predict(m, cars)"})
    assert_same_bits(fit.predict(dataset("datasets", "cars")), expected["predicted"])


def test_what_is_written_opens_in_plain_r(tmp_path):
    cars = dataset("datasets", "cars")
    rb.write(tmp_path / "cars.rds", cars)
    rb.write(tmp_path / "all.RData", {"a b": cars, "fit": rb.stats.lm("dist ~ speed", cars)})
    code = "load('all.RData'); cat(identical(readRDS('cars.rds'), cars), identical(`a b`, cars), "
    code += "identical(coef(update(fit)), coef(lm(dist ~ speed, cars))))"
    assert rscript("-e", code, cwd=tmp_path) == "TRUE TRUE TRUE"
    with pytest.raises(TypeError, match="takes a dict"):
        rb.write(tmp_path / "all.RData", cars)
    assert "fit" in rb.read(tmp_path / "all.RData", trusted=True)


def test_bad_files_are_refused_by_name(tmp_path):
    rb.write(tmp_path / "whole.rds", np.arange(5000.0))
    whole = (tmp_path / "whole.rds").read_bytes()
    for content in (b"", b"a,b\n1,2", whole[:200], gzip.compress(gzip.decompress(whole)[:200])):
        (tmp_path / "bad.rds").write_bytes(content)
        with pytest.raises(ValueError, match="bad.rds is"):
            rb.read(tmp_path / "bad.rds")
    with pytest.raises(ValueError, match="max_bytes"):
        rb.read(tmp_path / "whole.rds", max_bytes=1000)


DOCUMENT = """---
title: Notes
params:
  n: 3
---

Prose with stop("prose").

```{r first, cache=TRUE}
x <- as.numeric(readLines("beside.txt")) * params$n
plot(1:3)
x
```

```{r, eval=x < 0}
stop("skipped")
```

```{r}
#| eval: false
stop("skipped")
```

```{r, error=TRUE}
stop("expected")
y <- x + 1
```
"""


@pytest.mark.parametrize("suffix", [".Rmd", ".qmd"])
def test_source_runs_a_documents_chunks(suffix, tmp_path, capsys):
    (tmp_path / "beside.txt").write_text("2\n")
    (document := tmp_path / f"notes{suffix}").write_text(DOCUMENT)
    with rb.Workspace() as r:
        r.source(document)
        assert (r["x"], r["y"], len(r.plots)) == (6, 7, 1)
        document.write_text("```{r}\nstop('here')\nz <- 1\n```\n")
        with pytest.raises(rb.RError, match="here"):
            r.source(document)
        assert "z" not in r
    assert "[1] 6" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {"beside.txt", document.name}


def test_a_documents_settings_apply_to_every_chunk(tmp_path, capsys):
    chunks = "```{r}\nx <- 1\n```\n\n```{r, eval=TRUE}\nstop('expected')\ny <- 2\n```\n"
    (tmp_path / "a.qmd").write_text(f"---\nexecute:\n  eval: false\n  error: true\n---\n{chunks}")
    (tmp_path / "b.Rmd").write_text(f"```{{r}}\nknitr::opts_chunk$set(error = TRUE)\n```\n{chunks}")
    (tmp_path / "c.Rmd").write_text(f"Prose\n\n{chunks}")
    with rb.Workspace() as r:
        r.source(tmp_path / "a.qmd")
        assert r.keys() == ["y"]
        r.source(tmp_path / "b.Rmd")
        assert r.keys() == ["x", "y"]
        with pytest.raises(rb.RError, match="expected"):
            r.source(tmp_path / "c.Rmd")
    assert "Prose" not in capsys.readouterr().out


def test_every_page_is_saved_as_pdf_and_svg(tmp_path):
    with rb.Workspace() as r:
        r.run("for (n in c(3, 300)) { plot(seq_len(n)); if (n == 3) abline(0, 1) }; dev.off()")
        r.run("print(lattice::xyplot(dist ~ speed, cars)); plot(1:30)")
    sizes = []
    for plot in r.plots:
        plot.save(tmp_path / "page.pdf")
        plot.save(tmp_path / "page.svg")
        assert (tmp_path / "page.pdf").read_bytes().startswith(b"%PDF")
        sizes.append((tmp_path / "page.svg").read_text().count('<path fill="none"'))
    assert len(sizes) == 4 and sizes[1] > 300 > sizes[3] > 30 > sizes[0]


def test_call_returns_the_figure_that_it_drew(tmp_path):
    cars = dataset("datasets", "cars")
    assert rb.call("hist", cars["dist"], figure=True).png.startswith(b"\x89PNG")
    assert len(rb.call("plot", rb.stats.lm("dist ~ speed", cars), figure=True)) == 4
    rb.call("lattice::xyplot", rb.RCode("dist ~ speed"), cars, figure=True).save(tmp_path / "a.svg")
    assert "<svg" in (tmp_path / "a.svg").read_text()
    with pytest.raises(ValueError, match="drew nothing"):
        rb.call("median", X, figure=True)


def test_an_object_that_holds_values_is_true_as_in_r():
    def made(code):
        return rb.call("identity", rb.RCode(code))

    assert made("lm(mpg ~ wt, mtcars)") and made("as.hexmode(1)")
    assert not made("as.hexmode(0)")
    assert not made("Matrix::sparseVector(1, 1, 1)") > 5
    with pytest.raises(ValueError, match="neither true nor false"):
        bool(made("Matrix::sparseVector(1, 1, 3)") > 5)
