"""Habits of packages' classes, each in a small class of its own."""

import itertools

import numpy as np
import pytest

import rbridge as rb
from rbridge.runtime.pool import pool
from tests.support import dataset, r_values


@pytest.fixture(scope="module")
def r():
    with rb.Workspace() as workspace:
        yield workspace


@pytest.fixture(scope="module")
def cars():
    return dataset("datasets", "mtcars")


@pytest.fixture(scope="module")
def adopted(r):
    """The methods stay in the pool's one worker, which ends with these tests."""
    numbers = itertools.count()

    def adopt(parts="n = 32", **methods):
        name = f"odd{next(numbers)}"
        for generic, code in methods.items():
            rb.call("registerS3method", generic, name, rb.RCode(code), rb.RCode("globalenv()"))
        own = "line = line, formula = mpg ~ wt, call = quote(odd(mpg ~ wt, data = mtcars))"
        model = f"list({own}, fitted.values = fitted(line), {parts})"
        return rb.from_r(r.eval(f"structure({model}, class = '{name}')"))

    r.run("line <- lm(mpg ~ wt, mtcars)")
    pool.stop_idle()
    yield adopt
    pool.stop_idle()


def test_a_predict_that_takes_no_notice_of_the_rows_is_refused(adopted, cars):
    fit = adopted(predict="function(object, ...) object$fitted.values")
    with pytest.raises(ValueError, match="no notice of new rows"):
        fit.predict(cars.sort_values("wt"))


def test_rows_reach_a_predict_that_hands_them_on(adopted, cars):
    method = (
        "function(object, bagged = FALSE, ...) if (!(bagged && TRUE)) predict(object$line, ...)"
    )
    fit = adopted(predict=method)
    expected = r_values("", {"fitted": "fitted(lm(mpg ~ wt, mtcars))"})["fitted"]
    np.testing.assert_allclose(fit.predict(cars.tail(3)), expected[-3:])


def test_a_predict_that_sorts_the_rows_gives_each_its_own(adopted, cars):
    method = "function(object, newdata) sort(predict(object$line, newdata))"
    fit = adopted(predict=method)
    expected = r_values("", {"fitted": "fitted(lm(mpg ~ wt, mtcars))"})["fitted"]
    for n_rows in (1, 5):
        np.testing.assert_allclose(fit.predict(cars.head(n_rows)), expected[:n_rows])


def test_a_number_in_a_label_stands_for_no_estimate(adopted, r):
    table = "function(e, s, names) `dimnames<-`(cbind(e, s), list(names, c('Estimate', 'SE')))"
    r.run(f"tabled <- {table}")
    first = "tabled(c(5.25, 7.5), c(2.25, 2.5), c('theta[1]', 'theta[9]'))"
    second = "tabled(c(0.25, 0.5, 0.75), c(0.15, 0.35, 0.45), c('a', 'b', 'c'))"
    fit = adopted(
        f"coefficients = {first}, second = {second}",
        summary="function(object) structure(object[c('coefficients', 'second')], class = 'listof')",
    )
    assert sorted(fit.coefficients["estimate"]) == [0.25, 0.5, 0.75, 5.25, 7.5]


def test_standard_errors_that_cannot_be_read_are_noted(adopted):
    fit = adopted(
        predict="function(object, newdata) predict(object$line, newdata)",
        print="function(x) cat('Slope is -5.3', '  SE 1   SE 2', '  5.6   0.5', sep = '\\n')",
    )
    assert fit.notes == ("R prints standard errors that the table lacks. See r_summary().",)


def test_rows_that_an_na_action_lists_and_keeps(r):
    r.run("noting <- function(d) structure(d, na.action = structure(1:3, class = 'filled'))")
    fit = rb.from_r(r.eval("lm(mpg ~ wt, mtcars, na.action = noting)"))
    assert (fit.stats.n_obs, fit.stats.n_dropped) == (32, 0)
    assert fit.residuals.index[0] == "Mazda RX4"


def test_a_table_that_is_made_only_to_be_printed_has_all_its_digits(adopted):
    method = "function(object) printCoefmat(coef(summary.lm(object$line)), digits = 3)"
    fit = adopted("coefficients = coef(line)", summary=method)
    expected = r_values("", {"table": "coef(summary(lm(mpg ~ wt, mtcars)))"})["table"]
    np.testing.assert_allclose(fit.coefficients.iloc[:, :4], expected, 1e-12)
    assert (list(fit.coefficients.index), fit.notes) == (["(Intercept)", "wt"], ())


@pytest.mark.parametrize(("fitted", "given"), [(int, float), (float, int)])
def test_a_round_identifier_finds_its_group_wherever_that_is_named(fitted, given):
    code = "d <- transform(ChickWeight, id = strtoi(Chick) * 100000L, Chick = NULL)[c(1, 2, 4)]"
    first = r_values(code, {"first": "fitted(nlme::lme(weight ~ Time, d, ~ 1 | id))[[1]]"})["first"]
    chicks = rb.call("identity", rb.RCode(f"{{{code}; d}}")).astype({"id": fitted})
    fit = rb.fit("nlme::lme", "weight ~ Time", chicks, random={"id": "~ 1"})
    known = {"Time": 0.0, "id": given(chicks["id"].iloc[0])}
    for model in (fit, rb.from_r(fit.as_r_object())):
        assert model.predict(known).item() == pytest.approx(first, 1e-10)
        # No integer can hold the other row's identifier.
        both = model.predict([known, known | {"id": 2.5}, known])
        np.testing.assert_allclose(both, np.hstack([first, np.nan, first]), 1e-10)


def test_a_predict_that_pairs_new_rows_with_old_ones_is_refused(adopted, cars):
    method = "function(object, newdata) predict(object$line, newdata) + object$line$residuals"
    with pytest.raises(ValueError, match="depends on the other rows"):
        adopted(predict=method).predict(cars.sort_values("wt"))


def test_a_grid_as_long_as_the_rows_is_no_prediction(adopted, cars):
    method = "function(object, newdata) list(time = 1:4, risk = predict(object$line, newdata))"
    fit = adopted(predict=method)
    expected = r_values("", {"fitted": "fitted(lm(mpg ~ wt, mtcars))"})["fitted"]
    for n_rows in (1, 2, 4, 5):
        np.testing.assert_allclose(fit.predict(cars.head(n_rows)), expected[:n_rows])


@pytest.mark.parametrize("residuals", ["cor(mtcars)", "dist(mtcars)"])
def test_residuals_of_pairs_give_no_rows_and_no_count(adopted, residuals):
    fit = adopted(
        "size = 1",
        predict="function(object, newdata) predict(object$line, newdata)",
        fitted="function(object) NULL",
        residuals=f"function(object) {residuals}",
    )
    assert fit.stats.n_obs is None and fit.residuals.empty
    assert fit.notes == ("R's residuals match no rows, and are NaN.",)


def test_as_many_outcomes_as_rows_are_no_pairs(r):
    code = "lm(`dimnames<-`(y, list(1:3, 1:3)) ~ 1)"
    setup = "y <- matrix(c(1, 5, 2, 8, 3, 9, 4, 7, 7), 3)"
    fit = rb.from_r(r.eval(f"{{{setup}; {code}}}"))
    np.testing.assert_allclose(fit.residuals, r_values(setup, {"e": f"residuals({code})"})["e"])


def test_a_list_without_code_leaves_a_workspace_as_it_is():
    """xgboost's models are lists that serialise their own contents, which a copy would not."""
    code = "{m <- structure(list(1, list(2)), class = 'held'); at <- tracemem(m);"
    code += "tracemem(dynGet('scripts')$with_globals(m)) == at}"
    assert rb.call("identity", rb.RCode(code))


def test_an_argument_reaches_another_packages_function_through_do_call(adopted, cars):
    share = "as.numeric(do.call(MASS::fractions, list(0.45, ...)))"
    fit = adopted(
        predict=f"function(object, newdata, ...) predict(object$line, newdata) * {share} / 0.45"
    )
    code = "fitted(lm(mpg ~ wt, mtcars)) * as.numeric(MASS::fractions(0.45, max.denominator = 1))"
    expected = r_values("", {"rounded": code})["rounded"] / 0.45
    np.testing.assert_allclose(fit.predict(cars, max_denominator=1), expected)


def test_a_second_table_with_other_errors_is_not_lost(adopted):
    tables = "list(coefficients = one, naive = one * rep(c(1, 0.5, 2, 1), each = 2))"
    made = f"one <- coef(summary(object$line)); structure({tables}, class = 'listof')"
    fit = adopted(summary=f"function(object) {{{made}}}")
    errors = r_values("", {"errors": "sqrt(diag(vcov(lm(mpg ~ wt, mtcars))))"})["errors"]
    assert list(fit.coefficients["part"]) == ["fixed", "fixed", "naive", "naive"]
    np.testing.assert_allclose(fit.coefficients["std_error"], [*errors, *(errors / 2)])


def test_a_link_may_have_a_name_for_each_row(r):
    code = "glm(am ~ wt, `$<-`(binomial(), link, sprintf('own(%d)', 1:32)), mtcars)"
    fit = rb.from_r(r.eval(f"`class<-`({code}, c('own', 'glm', 'lm'))"))
    expected = r_values("", {"slopes": f"coef({code})"})["slopes"]
    np.testing.assert_allclose(fit.coefficients["estimate"], expected)


def test_a_table_that_was_partly_understood_says_so(adopted):
    fit = adopted(
        predict="function(object, newdata) predict(object$line, newdata)",
        summary="function(object) writeLines(c('  Estimate  SE', 'shape 2.25 0.75'))",
    )
    assert "The table lacks 1 of the rows" in str(fit)
    assert "shape 2.25 0.75" in fit.r_summary()


LINE = "coef(summary(lm(mpg ~ wt, mtcars)))"
ROW = "'%-12s %9.3f %9.3f %7.2f %7.3f\\n'"
HEADING = "cat(sprintf('%-12s %9s %9s %7s %7s\\n', 'Term', 'Coef', 'SE', 'z', 'p'))"


@pytest.fixture(scope="module")
def line_table():
    return r_values("", {"table": LINE})["table"].to_numpy()


@pytest.mark.parametrize(
    "headings",
    [
        "'Estimate.', 'se.', 't', 'p'",
        "'Estimate', 'HC0 spread', 't value', 'p'",
        "'beta', 'Std. Error', 't value', 'p'",
    ],
)
def test_a_column_is_known_by_its_arithmetic(adopted, line_table, headings):
    table = f"`colnames<-`(coef(summary(object$line)), c({headings}))"
    fit = adopted(summary=f"function(object) structure(list(found = {table}), class = 'listof')")
    np.testing.assert_allclose(fit.coefficients.iloc[:, :4], line_table, 1e-12)


@pytest.mark.parametrize(
    "printing",
    [
        f"{HEADING}; cat(sprintf({ROW}, names(b), b, s, b / s, 0.5), sep = '')",
        "cat('b s.e. t\\n'); for (i in 1:2) "
        "cat(names(b)[i], round(c(b, s, b/s)[i + 0:2*2], 3), '\\n')",
        "print(cbind(Est = format(b), SE = format(s), z = format(b / s)), quote = FALSE)",
    ],
)
def test_a_table_that_is_only_text_has_all_its_digits(adopted, line_table, printing):
    values = "b <- coef(object$line); s <- sqrt(diag(vcov(object$line)))"
    fit = adopted(summary=f"function(object) {{{values}; {printing}; invisible()}}")
    np.testing.assert_allclose(fit.coefficients.iloc[:, :3], line_table[:, :3], 1e-12)
    assert (list(fit.coefficients.index), fit.notes) == (["(Intercept)", "wt"], ())


def test_a_row_that_print_adds_to_a_whole_summary_is_found(adopted):
    more = (
        "cat('\\nScale:\\n      Estimate    SE\\nsigma', sprintf('%8.2f %5.2f\\n', x$s, x$s / 8))"
    )
    shown = f"function(x, ...) {{printCoefmat(x$coefficients); {more}}}"
    rb.call("registerS3method", "print", "with_scale", rb.RCode(shown), rb.RCode("globalenv()"))
    parts = "list(coefficients = coef(summary(object$line)), s = sigma(object$line))"
    fit = adopted(summary=f"function(object) structure({parts}, class = 'with_scale')")
    sigma = r_values("", {"sigma": "sigma(lm(mpg ~ wt, mtcars))"})["sigma"]
    found = fit.coefficients.loc["sigma"]
    assert (found["estimate"], found["std_error"]) == pytest.approx((sigma, sigma / 8), 1e-12)


def test_tests_that_are_printed_join_the_table_of_coef_and_vcov(adopted, line_table):
    fit = adopted(
        "df.residual = 30",
        coef="function(object) coef(object$line)",
        vcov="function(object) vcov(object$line)",
        summary="function(object) {print(signif(coef(summary(object$line)), 4)); invisible()}",
    )
    np.testing.assert_allclose(fit.coefficients.iloc[:, :2], line_table[:, :2], 1e-12)
    np.testing.assert_allclose(fit.coefficients.iloc[:, 2:4], line_table[:, 2:], 1e-3)
    limits = r_values("", {"limits": "confint(lm(mpg ~ wt, mtcars))"})["limits"]
    np.testing.assert_allclose(fit.coefficients[["conf_low", "conf_high"]], limits, 1e-12)


def test_a_coefficient_that_no_printed_table_has_is_kept(adopted):
    table = "cbind(Estimate = coef(object$line), SE = NaN)"
    fit = adopted(
        "coefficients = c(coef(line), theta = 0.25)",
        summary=f"function(object) structure(list(coefficients = {table}), class = 'listof')",
        coef="function(object) object$coefficients",
        print="function(x) invisible()",
    )
    assert fit.coefficients.loc["theta", "estimate"] == 0.25


@pytest.mark.parametrize("keys", ["cyl", "cyl, wt"])
def test_rows_that_were_sorted_inside_the_fit_find_their_places(adopted, keys):
    """Tied outcomes do not tell the rows apart, and the formula is only in the call."""
    at = f"with(mtcars, order({keys}))"
    fit = adopted(
        coef="function(object) coef(object$line)",
        formula="function(x) stop('none')",
        fitted=f"function(object) unname(fitted(object$line))[{at}]",
        residuals=f"function(object) unname(residuals(object$line))[{at}]",
        print="function(x) invisible()",
    )
    expected = r_values("", {"residuals": "residuals(lm(mpg ~ wt, mtcars))"})["residuals"]
    np.testing.assert_allclose(fit.residuals, expected)


def test_residuals_beside_a_sorted_copy_of_the_rows_are_not_placed(adopted):
    fit = adopted(
        "x = unname(as.matrix(mtcars[order(mtcars$qsec), 3:4]))",
        coef="function(object) coef(object$line)",
        fitted="function(object) NULL",
        residuals="function(object) unname(rstandard(object$line))[order(mtcars$qsec)]",
        print="function(x) invisible()",
    )
    assert fit.notes == ("The rows of the fitted values and residuals are not known.",)


def test_a_predict_gets_a_column_that_no_formula_names(adopted, cars):
    method = "function(object, newdata) predict(object$line, newdata) + 0 * newdata[, 'gear']"
    fit = adopted(predict=method)
    expected = r_values("", {"fitted": "fitted(lm(mpg ~ wt, mtcars))"})["fitted"]
    np.testing.assert_allclose(fit.predict(cars.head(3)), expected[:3])
    with pytest.raises(ValueError, match="no column 'gear'"):
        fit.predict(cars[["wt"]])


def test_errors_that_are_only_near_the_printed_ones_give_way(adopted, line_table):
    fit = adopted(
        coef="function(object) coef(object$line)",
        vcov="function(object) vcov(object$line) * 0.995",
        summary="function(object) {printCoefmat(coef(summary(object$line))); invisible()}",
    )
    np.testing.assert_allclose(fit.coefficients.iloc[:, :4], line_table, 1e-12)


def test_a_frame_under_another_name_gives_the_rows_their_labels(r, cars):
    code = "m <- MASS::rlm(mpg ~ wt, mtcars, model = FALSE); names(m$call)[3] <- 'Dataset'"
    code += "; names(m$residuals) <- names(m$fitted.values) <- NULL; m"
    assert list(rb.from_r(r.eval(f"{{{code}}}")).residuals.index) == list(cars.index)


@pytest.mark.parametrize(
    "printing",
    [
        "cat('   Estimate (SE)\\n', sprintf('%s %.3f (%.3f)\\n', names(b), b, s), sep = '')",
        "print(round(rbind(Estimate = b, s.e. = s), 3))",
    ],
)
def test_errors_in_brackets_or_under_the_estimates_are_read(adopted, line_table, printing):
    values = "b <- coef(x$line); s <- sqrt(diag(vcov(x$line)))"
    fit = adopted(coef="function(x) coef(x$line)", print=f"function(x) {{{values}; {printing}}}")
    np.testing.assert_allclose(fit.coefficients.iloc[:, :2], line_table[:, :2], 1e-12)


@pytest.mark.parametrize(
    "lines",
    [
        "'     Estimate   SE   Standard', sprintf('fixed %7.2f %15.2f', 1.25, 0.75)",
        "'   Coef    SE    Coef    SE', sprintf('a  %.2f  %.2f    %.2f  %.2f', 1.5, 0.5, 2.5, 0.7)",
    ],
)
def test_printed_numbers_that_could_be_read_amiss_are_noted(adopted, lines):
    fit = adopted(
        predict="function(object, newdata) predict(object$line, newdata)",
        summary=f"function(object) writeLines(c({lines}))",
    )
    assert fit.coefficients.empty and "The table lacks 1 of the rows" in fit.notes[0]


@pytest.mark.parametrize(
    "method",
    [
        "function(object, newdata) rbind(one = predict(object$line, newdata), other = 2)",
        "function(object, newdata) lapply(unname(predict(object$line, newdata)), c, 2)",
        "function(object, ..., x) if (missing(x)) 1:32 else cbind(predict(object$line, x), 2)",
    ],
)
def test_predictions_are_by_row_whichever_way_they_run(adopted, cars, method):
    fit = adopted(predict=method)
    expected = r_values("", {"fitted": "fitted(lm(mpg ~ wt, mtcars))"})["fitted"]
    for n_rows in (1, 2, 5):
        found = fit.predict(cars.head(n_rows))
        np.testing.assert_allclose(found, np.c_[expected[:n_rows], [2] * n_rows])


def test_a_count_of_something_else_gives_way_to_the_rows(adopted):
    fit = adopted(
        "residuals = residuals(line)",
        coef="function(object) coef(object$line)",
        nobs="function(object, ...) 13",
        print="function(x) invisible()",
    )
    assert (fit.stats.n_obs, fit.stats.n_dropped) == (32, 0)


@pytest.fixture(scope="module")
def errors_of(tmp_path_factory):
    """The standard errors from a function of a small package, fitted as `rb.fit` does it."""
    root = tmp_path_factory.mktemp("odd")
    (folder := root / "oddfits" / "R").mkdir(parents=True)
    (folder.parent / "DESCRIPTION").write_text("Package: oddfits\nVersion: 1.0\n")
    (folder.parent / "NAMESPACE").write_text('exportPattern(".")\n')
    (folder / "fits.R").write_text(
        """named <- function(formula, Data) stats::lm(formula, Data)
        again <- function(formula, data, first = TRUE) {
          if (!first) return(stats::lm(formula, data))
          data <- data[1]
          eval(`$<-`(match.call(), first, FALSE))
        }
        indexed <- function(formula, data, index = NULL, by_unit = TRUE) {
          if (by_unit) data <- data[!duplicated(data[[c(index, names(data))[1]]]), ]
          stats::lm(formula, data)
        }"""
    )
    (library := root / "library").mkdir()
    words = ["CMD", "INSTALL", "-l", *rb.call("shQuote", [str(library), str(folder.parent)])]
    program = rb.RCode("file.path(R.home('bin'), 'R')")
    rb.call("system2", program, words, stdout=False, stderr=False)
    code = """function(name, library, ...) {
      before <- .libPaths()
      .libPaths(c(library, before))
      on.exit({unloadNamespace("oddfits"); .libPaths(before)})
      given <- list(formula = quote(mpg ~ wt), data = mtcars, ...)
      dynGet("scripts")$generic_fit(given, "oddfits", name, NULL, NULL, NULL)$coefficients$std_error
    }"""
    return lambda name, **more: rb.call(
        "do.call", rb.RCode(code), {"name": name, "library": str(library), **more}
    )


@pytest.mark.parametrize("name", ["named", "again"])
def test_a_function_gets_its_frame_as_it_would_in_a_script(errors_of, line_table, name):
    """One has its own name for it, and one evaluates its call again beside another `data`."""
    np.testing.assert_allclose(errors_of(name), line_table[:, 1], 1e-12)


def test_an_index_is_asked_for_only_where_the_first_columns_would_stand_in(errors_of, line_table):
    with pytest.raises(ValueError, match="Name the columns of the panel"):
        errors_of("indexed")
    np.testing.assert_allclose(errors_of("indexed", by_unit=False), line_table[:, 1], 1e-12)
    code = "sqrt(diag(vcov(lm(mpg ~ wt, mtcars[!duplicated(mtcars$carb), ]))))"
    np.testing.assert_allclose(errors_of("indexed", index="carb"), r_values("", {"e": code})["e"])


def test_residuals_that_are_drawn_at_random_say_so(adopted):
    fit = adopted(
        predict="function(object, newdata) predict(object$line, newdata)",
        residuals="function(object) rnorm(32)",
    )
    assert fit.notes == ("R draws the residuals or the fitted values at random.",)


def test_rows_of_a_packages_own_making_are_noted(r):
    code = "m <- MASS::rlm(mpg ~ wt, mtcars[c(1:32, 1:5), ]); m$call$data <- quote(mtcars); m"
    notes = rb.from_r(r.eval(f"{{{code}}}")).notes
    assert notes == ("Some of the model's rows are not in its data as that is now.",)


def test_a_slot_may_be_called_dim(r):
    r.run("sized <- methods::setClass('sized', list(dim = 'numeric'))(dim = 2)")
    assert r["sized"].r_class == ("sized",)


def test_a_table_does_not_depend_on_what_was_fitted_before(adopted, r):
    more = (
        "if (x$s > 0) cat('\\n      Estimate    SE\\nsigma', sprintf('%8.2f %5.2f\\n', x$s, x$e))"
    )
    shown = f"function(x, ...) {{printCoefmat(x$coefficients); {more}}}"
    rb.call("registerS3method", "print", "at_times", rb.RCode(shown), rb.RCode("globalenv()"))
    parts = "list(coefficients = coef(summary(object$line)), s = object$s, e = object$s / 8)"
    first = adopted("s = 0", summary=f"function(object) structure({parts}, class = 'at_times')")
    r["first"] = first.as_r_object()
    second = rb.from_r(r.eval("`$<-`(first, s, sigma(line))"))
    sigma = r_values("", {"sigma": "sigma(lm(mpg ~ wt, mtcars))"})["sigma"]
    assert len(first.coefficients) == 2
    assert second.coefficients.loc["sigma", "estimate"] == pytest.approx(sigma, 1e-12)


@pytest.mark.parametrize(
    "method",
    [
        "function(object, newdata) log(predict(object$line, newdata))",
        "function(object, newdata, what = c('root', 'mean')) "
        "predict(object$line, newdata)^(1 / match(match.arg(what), c('mean', 'root')))",
    ],
)
def test_predictions_on_another_scale_than_the_fitted_values_are_proved(adopted, cars, method):
    code = f"({method})(list(line = lm(mpg ~ wt, mtcars)), head(mtcars))"
    expected = r_values("", {"predicted": code})["predicted"]
    np.testing.assert_allclose(adopted(predict=method).predict(cars.head(6)), expected)


def test_residuals_that_are_filled_up_to_a_series_lie_on_its_rows(r):
    setup = "y <- c(lh); m <- MASS::rlm(now ~ before, list(now = y[-1], before = y[-48]))"
    code = "m$residuals <- c(NA, unname(m$residuals)); m$fitted.values <- y - m$residuals"
    fit = rb.from_r(r.eval(f"{{{setup}; {code}; m$call <- quote(lagged(y)); m}}"))
    expected = r_values(setup, {"residuals": "residuals(m)"})["residuals"]
    np.testing.assert_allclose(fit.residuals, [np.nan, *expected])


def test_values_in_a_layout_of_their_own_do_not_blame_the_data(adopted):
    layout = "matrix({}(object$line), 8, dimnames = list(2001:2008, letters[1:4]))"
    fit = adopted(
        coef="function(object) coef(object$line)",
        fitted=f"function(object) {layout.format('fitted')}",
        residuals=f"function(object) {layout.format('residuals')}",
        print="function(x) invisible()",
    )
    expected = r_values("", {"residuals": "residuals(lm(mpg ~ wt, mtcars))"})["residuals"]
    np.testing.assert_allclose(fit.residuals.to_numpy().ravel("F"), expected)
    assert fit.notes == ("R has its own layout and labels for the fitted values.",)


def test_a_model_inside_another_gives_the_rows_their_labels(adopted, r):
    for generic in ("coef", "fitted", "residuals", "formula"):
        method = rb.RCode(f"function(object, ...) {generic}(object$chosen)")
        rb.call("registerS3method", generic, "search", method, rb.RCode("globalenv()"))
    chosen = "MASS::rlm(Ozone ~ Wind, airquality)"
    fit = rb.from_r(r.eval(f"structure(list(chosen = {chosen}), class = 'search')"))
    code = f"residuals(update({chosen}, na.action = na.exclude))"
    expected = r_values("library(MASS)", {"residuals": code})["residuals"]
    np.testing.assert_allclose(fit.residuals, expected)
    assert (fit.stats.n_obs, fit.stats.n_dropped, fit.notes) == (116, 37, ())


def test_an_offset_of_a_packages_own_making_is_not_asked_for(adopted, r, cars):
    fit = adopted(predict="function(object, newdata) predict(object$line, newdata)")
    r["outer"] = fit.as_r_object()
    inner = rb.from_r(r.eval("`$<-`(outer, call, quote(odd(data = stacked, offset = shift)))"))
    expected = r_values("", {"fitted": "fitted(lm(mpg ~ wt, mtcars))"})["fitted"]
    np.testing.assert_allclose(inner.predict(cars), expected)


@pytest.mark.parametrize("centre", ["3", "mean(newdata$wt)"])
def test_a_tie_that_is_drawn_does_not_excuse_predictions_that_depend_on_the_rows(
    adopted, cars, centre
):
    """The first row's is always drawn."""
    drawn = "runif(nrow(newdata)) * (newdata$wt == 2.62)"
    method = f"function(object, newdata) newdata$wt - {centre} + {drawn}"
    fit = adopted(predict=method, fitted="function(object) NULL")
    if centre == "3":
        np.testing.assert_allclose(fit.predict(cars[1:4]), cars["wt"][1:4] - 3)
    else:
        with pytest.raises(ValueError, match="other rows"):
            fit.predict(cars[1:4])


def test_a_grid_of_starting_values_is_not_taken_for_the_data(r):
    r.run("x <- 1:20; y <- 2 * x + sin(x); grid <- data.frame(a = 1:20, row.names = 20:1)")
    r.run("m <- nls(y ~ a * x, start = list(a = 1)); m$call$start <- quote(grid)")
    fit = rb.from_r(r["m"])
    assert (list(fit.residuals.index), fit.notes) == (list(range(20)), ())


def test_one_residual_is_no_count_of_rows(r, adopted):
    model = "structure(list(coefficients = c(a = 2), residuals = 0.37), class = 'factorised')"
    rb.call("registerS3method", "coef", "factorised", rb.RCode("function(object) c(a = 2)"))
    assert rb.from_r(r.eval(model)).stats.n_obs is None


def test_a_part_without_a_name_adds_nothing_to_its_terms(adopted):
    tables = "setNames(list(coef(summary(object$line)), coef(summary(lm(hp ~ qsec, mtcars)))), x)"
    fit = adopted(coef=f"function(object, x = c('', 'power')) lapply({tables}, `[`, , 1)")
    assert list(fit.coefficients.index[:3]) == ["(Intercept)", "wt", "power_(Intercept)"]


def test_coefficients_that_were_not_understood_are_noted(adopted):
    fit = adopted(
        coef="function(object) data.frame(item = c('a', 'b'), slope = c(0.5, 0.7))",
        predict="function(object, newdata) predict(object$line, newdata)",
    )
    assert fit.coefficients.empty
    assert any("table lacks" in note for note in fit.notes)
