"""Values that the authors could see, though no variable and no plain output holds them."""

import statistics

import pytest

import rbridge as rb
from tests.reproducing import failures, write_paper
from tests.support import rscript

ROWS = range(1, 41)
COLUMNS = {
    name: [(k * k * step) % 97 + 100 * n + 0.5 for k in ROWS]
    for n, (name, step) in enumerate(zip("abcdefghij", range(3, 23, 2), strict=True))
}


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return ",".join(columns) + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def spread(name):
    return f"{statistics.stdev(COLUMNS[name]):.4f}"


SHOWN = {
    "a": 'local({s <- sd(d$a); plot(1); text(1, 1, paste("SD =", round(s, 4)))})',
    "b": "plot(1); mtext(bquote(italic(s) == .(round(sd(d$b), 4))))",
    "c": 'plot(1); legend("top", legend = sprintf("%.4f", sd(d$c)))',
    "d": "grid::grid.text(round(sd(d$d), 4))",
    "e": "View(aggregate(e ~ 1, d, sd))",
    "f": 'k <- knitr::kable(aggregate(f ~ 1, d, sd), "latex")',
    "g": "p <- ggplot2::ggplot(aggregate(g ~ 1, d, sd))",
    "h": 'cat("<table><tr><td>h</td><td>", round(sd(d$h), 4), "</td></tr></table>")',
    "i": "nested <- data.frame(k = 1); nested$tests <- list(list(s = sd(d$i)))",
}
OTHERS = """
fit <- aov(j ~ arm, d)
fit <- NULL
test <- t.test(d$a)
two <- t.test(d$a, d$c)
registerS3method("summary", "drawing", function(x) runif(1) + x$shift)
drawn <- structure(list(shift = mean(d$a)), class = "drawing")
p <- ggplot2::ggplot(d, ggplot2::aes(a, b)) + ggplot2::annotate("text", 1, 1, label = "p = 0.0371")
p
ggplot2::ggsave(paste0(nrow(d), ".png"))
grid::grid.text(mean(d$a) + c(1.125, 2.125, 3.125))
grid::grid.text(c(mean(d$a) %/% 10 * 1000, "0/360"))
mixed <- lme4::lmer(a ~ (1 | k), transform(d, k = seq_along(a) %% (length(a) - 27)))
prepared <- read.csv("prepared.csv")
sd(prepared$size)
prepared$size[3] * 7
nrow(prepared) * 31
estimates <- read.csv("estimates.csv")
mean(estimates$estimate)
unsearched <- foreign::read.dbf("d.dbf")
unsearched$size[unsearched$size == max(unsearched$size)][1] / 7
registerS3method("summary", "plotting", function(x) barplot(x$shift, main = "Influence"))
plotted <- structure(list(shift = mean(d$a)), class = "plotting")
graphics.off()
set.seed(1)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    files = {
        "a.R": "\n".join(['d <- read.csv("d.csv")', *SHOWN.values(), OTHERS]),
        "b.R": "nrow(d)\nnext_draw <- runif(1)\ngraphics.off()",
        "prepare.R": 'write.csv(x, "prepared.csv"); write.csv(y, "estimates.csv")',
        "d.csv": table(**COLUMNS, arm=["uv"[k % 2] for k in ROWS]),
        "prepared.csv": table(size=[1.5 * one for one in COLUMNS["a"]], df_id=ROWS),
        "estimates.csv": table(estimate=COLUMNS["b"], se=COLUMNS["c"]),
        "paper.md": f"The spread was {1.5 * statistics.stdev(COLUMNS['a']):.5f} (SD).",
    }
    folder = write_paper(tmp_path_factory.mktemp("paper"), files)
    rb.call("foreign::write.dbf", rb.call("data.frame", size=COLUMNS["a"]), str(folder / "d.dbf"))
    run = rb.reproduce(folder, scripts=["a.R", "b.R"], article="paper.md")
    assert failures(run) == []
    return run


@pytest.mark.parametrize(("line", "name"), list(enumerate(SHOWN, 2)))
def test_a_number_that_is_drawn_or_laid_out_counts(run, line, name):
    assert set(run.find(spread(name))["line"]) == {line}


def test_a_result_that_nothing_uses_has_its_summary(run):
    odd, even = COLUMNS["j"][::2], COLUMNS["j"][1::2]
    between = 10 * (statistics.mean(odd) - statistics.mean(even)) ** 2
    within = (statistics.variance(odd) + statistics.variance(even)) / 2
    assert "arm, F value" in set(run.find(f"{between / within:.6f}")["label"])


def test_a_test_has_its_standard_error_and_its_difference(run):
    difference = statistics.mean(COLUMNS["a"]) - statistics.mean(COLUMNS["c"])
    assert set(run.find(f"{difference:.4f}")["source"]) == {"two"}
    assert "test" in set(run.find(f"{statistics.stdev(COLUMNS['a']) / 40**0.5:.5f}")["source"])


def test_a_summary_that_draws_is_left_out_and_moves_no_later_draw(run):
    """After set.seed(1), R's first uniform draw is 0.2655087."""
    assert run.find(f"{statistics.mean(COLUMNS['a']) + 0.2655087:.4f}").empty
    assert set(run.find("0.265509")["source"]) == {"next_draw"}


def test_a_summary_that_plots_makes_no_figure(run):
    assert {name.partition(":")[0] for name in run.figures if ".R:" in name} == {"a.R"}


def test_typed_labels_and_ticks_do_not_count(run):
    assert run.find("0.0371").empty
    assert run.find(f"{statistics.mean(COLUMNS['a']) + 2.125:.4f}").empty
    assert run.find(f"{statistics.mean(COLUMNS['a']) // 10 * 1000:.1f}").empty


def test_a_mixed_model_has_its_count_of_groups(run):
    assert "k, n groups" in set(run.find("13.0")["label"])


def test_what_sums_up_prepared_data_counts_and_says_what_it_rests_on(run):
    (claim,) = run.claims[run.claims["kind"] == "article"].itertuples()
    assert (claim.status, run.verdict) == ("traced", "incomplete")
    assert claim.note.startswith("Ours rests on the authors' prepared.csv")
    assert not run.find(str(31 * len(ROWS))).empty
    assert run.find(f"{1.5 * 7 * COLUMNS['a'][2]:.3f}").empty


def test_what_sums_up_saved_estimates_does_not_count(run):
    assert run.find(f"{statistics.mean(COLUMNS['b']):.4f}").empty


def test_a_value_that_is_picked_from_a_file_that_cannot_be_searched_does_not_count(run):
    assert run.find(f"{max(COLUMNS['a']) / 7:.6f}").empty


def test_a_documents_values_have_their_own_lines_and_the_words_around_them(tmp_path):
    document = (
        "```{r}\nd <- read.csv('d.csv')\nplot(1); text(1, 1, round(sd(d$a), 4))\n```\n\n"
        "Sizes varied widely (_SD_ = `r round(sd(d$b), 4)`) among the plots.\n"
    )
    run = rb.reproduce(write_paper(tmp_path, {"a.Rmd": document, "d.csv": table(**COLUMNS)}))
    assert run.find(spread("a"))["line"].tolist() == [3]
    assert run.find(spread("b"))["label"].tolist() == ["Sizes varied widely among the plots, SD"]


def test_a_result_that_a_sourced_script_does_not_print_has_its_summary(tmp_path):
    files = {"a.R": "source('b.R')", "b.R": "aov(dist ~ speed, cars)"}
    run = rb.reproduce(write_paper(tmp_path, files))
    f_value = rscript("-e", "cat(sprintf('%.4f', anova(lm(dist ~ speed, cars))[1, 'F value']))")
    assert "speed, F value" in set(run.find(f_value)["label"])
