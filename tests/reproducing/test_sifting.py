"""Which of a run's values count as computed."""

import pytest

import rbridge as rb
from tests.reproducing import write_paper

CODE = """
d <- read.csv("d.csv")
label <- c("0.0", "0.75")
start <- 152
cap <- 163
known <- 0.35
unlabelled <- mean(d$id <= 30)
d$late <- ifelse(d$day < start, 0, # Before the start
  d$day - start) > 0.625
middle <- median(d$size + 0.5)
share <- mean(d$id <= 25)
medians <- aggregate(people ~ arm + wave, d[d$arm == 1, ], median)
capped <- min(max(d$people), cap)
relayed <- c(mean(d$size), known)[2]
give <- function() known
called <- give()
fetched <- get("known")
write.csv(data.frame(a = known), "own.csv")
reread <- read.csv("own.csv")
few <- with(d[c(3, 17), ], data.frame(n = people, visits, day, half = visits / 2 + 0.01))
sink("log.txt"); cat("b = 0.85\\n"); cat("m =", mean(d$size), "\\n"); sink()
counts <- table(cut(d$id, c(0, 7, 16, 27, 40)))
for (arm in 1) print(tibble::tibble(arm, day = mean(d$day[d$arm == arm]) / 7))
tops <- data.frame(max = tapply(d$dose, d$id %% 5, max), n = 8)
kept <- structure(list(fit = setNames(mean(d$day) / 11:24, letters[1:14])), class = "measures")
table_1 <- data.frame(k = c("a", "b"), size = sprintf("%.2f (%.3f)", mean(d$day) / 1:2, sd(d$day)))
cells <- matrix(c(sprintf("%d (%.1f%%)", sum(d$people), 100 * mean(d$id < 8)), "0.93 (0.17)"), 1)
speeds <- data.frame(speed = c("600", "2400"), size = sprintf("%.2f", sd(d$size) / 1:2))
renamed <- setNames(speeds, c("v", "s"))
speeds$guess <- c(7350, 7360, 7370)[1:2]
guessed <- speeds[2, ]
spells <- survival::Surv(d$people, d$wave)
late <- d$visits[d$size > coef(lm(size ~ arm, d))[1] - 5]
curve <- data.frame(x = seq(0, 1, 0.001), estimate = mean(d$day) * 77 + 0:1000, se = 0.1)
genes <- data.frame(estimate = sqrt(mean(d$day) * 1e4 + 0:1000), p = 0.01 + 0:1000 / 1e6)
cat(" arm  time   rate  df\n", sprintf("%-4s AM   %6.3f Inf\n", c("one", "b"), mean(d$day) / 31:32))
parted <- transform(d, visits = 1610 + 7 * findInterval(id, c(10, 21, 33)))
waves <- aggregate(id ~ visits, parted, length)
carried <- structure(list(coef = c(b = sd(d$day) / 13),
  vcov = cbind(b = sd(d$day) / 17)), class = "k")
?mean
assign(paste0("hid", "den"), 0.45)
shown <- hidden
few <- no_such_function()
few$name <- "a"
"""
DATA = "id,arm,wave,day,size,people,visits,dose\n" + "".join(
    f"{k},{k % 4 + 1},{k % 8 // 4},{100 + 3 * k},{131 + k},{41 + k * k},{1603 + 7 * k},{k}.37\n"
    for k in range(1, 41)
)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    run = rb.reproduce(write_paper(tmp_path_factory.mktemp("paper"), {"a.R": CODE, "d.csv": DATA}))
    assert run.steps["status"].ne("ok").sum() == 1
    return lambda number: set(run.find(number)["source"])


def test_a_number_that_is_typed_elsewhere_is_still_computed(sources):
    assert sources("0.7500") == {"unlabelled"}
    assert "middle" in sources("152.00")
    assert sources("0.6250") == {"share"}


@pytest.mark.parametrize("number", ["163.00", "0.3500", "0.8500", "0.4500", "2400.0", "7360.0"])
def test_a_typed_number_is_followed_wherever_it_goes(sources, number):
    assert sources(number) == set()


def test_filtered_rows_are_data_and_what_is_computed_from_them_is_not(sources):
    assert "few" not in sources("330.00") | sources("1624.00")
    assert sources("812.01") == {"few"}
    assert "medians" in sources("441.00")


def test_numbers_that_were_made_into_text_count_unless_they_were_typed(sources):
    """The days are 103, 106, ..., 220, and the people are 41 plus the squares up to 40's."""
    assert sources("80.75") == sources("35.071") == {"table_1"}
    assert sources("23780") == sources("17.5") == {"cells"}
    assert sources("0.93") == set()


def test_counts_that_the_data_hold_by_chance_are_computed(sources):
    assert all("counts" in sources(count) for count in ("9.0", "11.0", "13.0"))
    assert all("waves" in sources(count) for count in ("9.0", "11.0", "12.0", "8.0"))


def test_a_tibble_that_a_loop_prints_keeps_its_digits(sources):
    """The first arm's days are 112, 124, ..., 220, whose mean is 166."""
    assert len(sources("23.7143")) == 1


def test_maxima_count_though_they_stand_in_the_data(sources):
    assert sources("38.37") == {"tops"}


def test_a_long_named_part_of_a_result_counts(sources):
    assert sources(f"{161.5 / 24:.4f}") == {"kept$fit"}


def test_columns_of_the_data_stay_data_with_zeros_or_behind_a_model(sources):
    assert sources("1641.0") == sources("1883.0") == set()
    assert "spells" not in sources("0.0000") | sources("1.0000")


def test_a_long_table_of_estimates_counts_unless_it_is_a_curve(sources):
    assert sources(f"{1615000**0.5:.6f}") == {"genes"}
    assert sources(f"{161.5 * 77:.1f}") == set()


def test_a_printed_number_after_a_column_of_text_counts(sources):
    assert len(sources("5.047")) == 1


def test_the_numbers_of_a_help_page_do_not_count(sources):
    """The page of mean has trim = 0.10 in its example."""
    assert "?mean" not in sources("0.10")


def test_a_results_covariance_matrix_is_left_out(sources):
    """The days have a standard deviation of 35.07136."""
    assert sources(f"{35.07136 / 13:.4f}") == {"carried"}
    assert sources(f"{35.07136 / 17:.4f}") == set()
