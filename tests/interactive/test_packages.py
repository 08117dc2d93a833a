import inspect
import pickle
import struct

import numpy as np
import pytest

import rbridge as rb
from rbridge.interactive.packages import _by_spelling
from tests.support import assert_same_bits, dataset, r_values


def test_functions_data_and_values_go_by_pythons_spellings():
    stats, base, cars = rb.package("stats"), rb.package("base"), rb.package("datasets").mtcars
    fit = stats.glm(rb.RCode("am ~ wt"), family=stats.binomial, data=cars)
    test = stats.t_test(cars["mpg"], cars["wt"], var_equal=True)
    expected = r_values(
        "",
        {
            "fit": "coef(glm(am ~ wt, binomial, mtcars))",
            "test": "t.test(mtcars$mpg, mtcars$wt, var.equal = TRUE)$p.value",
        },
    )
    assert_same_bits(fit["coefficients"], expected["fit"])
    assert_same_bits(test["p.value"], expected["test"])
    assert (base.pi, base["%in%"](2, [1, 2]), base.class_(1.5)) == (np.pi, True, "numeric")
    assert pickle.loads(pickle.dumps(stats)).sd([1, 3]) == 2**0.5
    with pytest.raises(AttributeError, match="nearest is 't_test'"):
        _ = stats.t_tst
    with pytest.raises(rb.RPackageError):
        rb.package("absent.package")


def test_a_spelling_is_never_guessed():
    found = _by_spelling(["as.tibble", "as_tibble", "a.b_c", "a_b.c", "%in%"])
    assert found == {"as_tibble": ["as_tibble"], "a_b_c": ["a.b_c", "a_b.c"]}


def test_signatures_and_help_are_rs():
    stats = rb.package("stats")
    assert str(inspect.signature(stats.sd)) == "(x, na_rm=False)"
    assert "var_equal" in inspect.signature(stats.t_test).parameters
    assert inspect.getdoc(stats.sd) == inspect.cleandoc(rb.help("stats::sd").text)
    page = rb.help("weighted_mean")
    assert page.package == "stats" and "Weighted Arithmetic Mean" in page.text
    assert "<h3>Arguments</h3>" in page.html and "<script" not in page.html
    with pytest.raises(ValueError, match="'gam::gam', 'mgcv::gam'"):
        rb.help("gam")


def test_operators_and_calls_go_to_r():
    z = rb.call("complex", real=1, imaginary=2)
    assert rb.call("Im", (3 - z) * z / 2) == ((3 - (1 + 2j)) * (1 + 2j) / 2).imag
    assert rb.call("Re", np.array([1.0, 2.0]) * -z).tolist() == [-1, -2]
    with rb.Workspace() as r:
        r.run("k <- 10; f <- function(x, na.rm = FALSE) k * mean(x, na.rm = na.rm)")
        scaled_mean = r["f"]
    assert scaled_mean([1.0, None, 3.0], na_rm=True) == 20
    with pytest.raises(ValueError, match="is no function"):
        z(1)


@pytest.mark.locked_r
def test_a_ggplot_leaves_its_workspace_whole(tmp_path, new_workers):
    """Both pictures are drawn by a new R, since their bytes are compared."""
    with rb.Workspace() as r:
        r["cars"] = dataset("datasets", "mtcars")
        r.run("""
            library(ggplot2)
            k <- 100; unit <- " t"; is_big <- function(x) x > 20
            p <- ggplot(cars, aes(wt * k, mpg)) + geom_point(aes(size = hp / k)) +
              facet_wrap(~ is_big(mpg)) + scale_x_continuous(labels = function(x) paste0(x, unit))
            p + theme_bw()
        """)
        plot, drawn_in_r = r["p"], r.plots[0].png
    themed = plot + rb.package("ggplot2").theme_bw()
    assert themed._repr_png_() == drawn_in_r
    assert struct.unpack(">II", plot.figure(size=(4, 3), dpi=50).png[16:24]) == (200, 150)
    themed.save(tmp_path / "plot.pdf")
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")
    themed.save(tmp_path / "plot.rbridge")
    assert rb.load(tmp_path / "plot.rbridge")._repr_png_() is None
