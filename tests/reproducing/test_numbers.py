"""Pairing the values of two files, by their labels and to each number's own last digit."""

import pytest

from rbridge.reproducing.comparing.files import pair_files
from rbridge.reproducing.comparing.pairs import Outcome, weight_of
from tests.support import rscript


@pytest.fixture
def compared(tmp_path):
    def compare(authors, ours, suffix):
        paths = [tmp_path / f"{name}{suffix}" for name in ("authors", "ours")]
        for path, text in zip(paths, (authors, ours), strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        pairs, _ = pair_files(*paths)
        assert pairs
        return pairs

    return compare


def wrong(pairs):
    unequal = (Outcome.DIFFERENT, Outcome.UNCLEAR)
    return [(pair.authors, pair.ours) for pair in pairs if pair.outcome in unequal]


@pytest.mark.parametrize(
    ("authors", "ours", "expected"),
    [
        ("b\n0.845\n1.2", "b\n0.84512\n1.24", []),
        ("b\n8.16E-04\n0.123456789", "b\n0.000815906\n0.123456789", []),
        ("b\n0.846", "b\n0.845", [("0.846", "0.845")]),
        ("b\n0.333333333333333", "b\n0.333333333333334", []),
        ("b\n3.93240879845", "b\n3.93240875912409", []),
        ("b\n3.932408", "b\n3.932409", [("3.932408", "3.932409")]),
        ("total\n2.9e-11", "total\n-1.1e-13", []),
        ("b\n-1.3e-17", "b\n4.7e-17", []),
        ("b\n-2.93e-11", "b\n2.93e-11", [("-2.93e-11", "2.93e-11")]),
        ("p\n2.9e-11", "p\n1.1e-13", [("2.9e-11", "1.1e-13")]),
        ("p\n1.2e-30", "p\n1.2e-20", [("1.2e-30", "1.2e-20")]),
        ("p\n<0.001", "p\n0.0003", []),
        ("p\n<0.001", "p\n0.003", [("<0.001", "0.003")]),
        ("n\n1e+05", "n\n140000", [("1e+05", "140000")]),
        ("p\n0", "p\n0.4", [("0", "0.4")]),
        ("t,a,b\nx,1,2\ny,3,4", "t,b,a\ny,4,3\nx,2,1", []),
        ("id,b\n1,0.5\n2,0.7", "id,b\n2,0.7001\n1,0.5001", []),
        (",g,b\n1,x,0.5\n2,y,0.7", ",g,b\n1,y,0.7\n2,x,0.5", []),
        (",b\n2,0.5\n1,0.7", ",b\n1,0.5\n2,0.7", [("0.5", "0.7"), ("0.7", "0.5")]),
        ("x<0,x>0\n1,2", "x>0,x<0\n1,2", [("1", "2"), ("2", "1")]),
        ("муж,жен\n1,2", "жен,муж\n1,2", [("1", "2"), ("2", "1")]),
        ("t,a\n男,1", "t,a\n女,1", [("男", "女")]),
        ("mean\n1", "median\n1", [("mean", "median")]),
        ("t,a\nx,1\ny,3", "t,a\nx,1", [("y", None), ("3", None)]),
        ("t,a\nx,1", "t,a\nx,1\ny,3", [(None, "y"), (None, "3")]),
        ("t,a\nx,NA\ny,2", "t,a\nx,1\ny,2", [("", "1")]),
        ("t;a\nx;1,5", '"t";"a"\n"x";1,6', [("1.5", "1.6")]),
        ("Table 1\n\nt;a;\nx;1.234,5;\n;;", "t,a\nx,1234.5", []),
        ("day,a\n02.03.2020,\u20131.5", "day,a\n2020-03-02,-1.5", []),
        ('t,a\nx,"0.5 (0.3, 0.7)"', 't,a\nx,"0.5 (0.3, 0.8)"', [("0.7", "0.8")]),
        ('t,a\nx,"0.5*"', 't,a\nx,"0.5"', [("0.5*", "0.5")]),
        ('"t" "b"\n"1" "x" 0.5', '"t" "b"\n"1" "x" 0.6', [("0.5", "0.6")]),
        ('t\tb\n"a \\"b\\"\n\nc "\t1', 't\tb\n"a \\"b\\"\nc"\t1', []),
        ("1,2\n3,4", "1,5\n3,4", [("2", "5")]),
        ("t,a\r\nZürich,1\r\n".encode("cp1252"), "t,a\nZürich,1\n", []),
        ("t,a\nZu\u0308rich,(1.5)", "t,a\nZürich,-1.5", []),
        ("day,a\n43892,1", "day,a\n2020-03-02,1", []),
        ("day,a\n43893,1", "day,a\n2020-03-02,1", [("43893", "2020-03-02")]),
        ('Title\n"a"\t"b"\t\n"x"\t1\t2\t', '"a"\t"b"\n"x"\t1\t2', []),
        ("t,a\nx,\u20130.5".encode("cp1252"), "t,a\nx,\u20130.5", []),
        ("t,a\nx,\u20130.5".encode("cp1252"), "t,a\nx,0.5", [("\ufffd0.5", "0.5")]),
        ('"t" "a"\n"x, \\"y" 0.5', '"t" "a"\n"x, \\"y" 0.6', [("0.5", "0.6")]),
        ("t,a\nZ<U+00FC>rich,1", "t,a\nZürich,1", []),
    ],
)
def test_tables(authors, ours, expected, compared):
    assert wrong(compared(authors, ours, ".csv")) == expected


@pytest.mark.parametrize("suffix", [".txt", ".md"])
@pytest.mark.parametrize(
    ("authors", "ours", "expected"),
    [
        ("C was 0.65,\nand n = 1,200.", "C was 0.65, and n = 1,200.", []),
        ("b = \u22120.5 in R 4.0.2", "b = -0.5 in R 4.5.3", []),
        ("b = \u20130.5", "b = 0.5", [("-0.5", "0.5")]),
        ("CI 0.25\u20139.75", "CI 1.25-9.75", [("0.25", "1.25")]),
        ("b is 3,93", "b is 3.93", []),
        ("January 2104", "January 2014", [("2104", "2014")]),
        ("BMI<median 3.5 and age>60", "BMI<median 3.6 and age>60", [("3.5", "3.6")]),
        ("---\nb: 3.5\n---\nn 1", "---\nb: 3.6\n---\nn 1", [("3.5", "3.6")]),
        ("wt 3.5", "wt 3.5\nhp 1.5", [(None, "1.5"), (None, "hp")]),
        ("wt 3.5\nhp 1.5", "hp 1.5\nwt 3.5", []),
        ("men 3.5", "women 3.5", [("men", "women")]),
        ("p < 0.05", "p > 0.05", [("<0.05", ">0.05")]),
        ("b is NA, 2", "b is 1.5, 2", [("NA", "1.5")]),
        ("x 1 2 3 y", "x 1 3 2 y", [("2", "3"), ("3", "2")]),
    ],
)
def test_texts(authors, ours, expected, suffix, compared):
    assert wrong(compared(authors, ours, suffix)) == expected


@pytest.mark.parametrize(
    ("authors", "ours", "weight"),
    [
        ("p.value\n0.049", "p.value\n0.051", "significance"),
        ("b\n0.049", "b\n0.051", "size"),
        ("b\n0.050", "b\n0.051", "last digits"),
        ("b\n-0.5", "b\n0.5", "sign"),
        ("b\n0.5*", "b\n0.5", "significance"),
    ],
)
def test_a_difference_is_weighed(authors, ours, weight, compared):
    unequal = [one for one in compared(authors, ours, ".csv") if one.outcome is Outcome.DIFFERENT]
    assert list(map(weight_of, unequal)) == [weight]


@pytest.mark.parametrize(
    "authors", ["t,a\nx,1.5\ny,2\nTotal,3.5", "t,a,note\nx,1.5,seen\ny,2,", "t,a\nX,1.5\ny,2"]
)
def test_what_the_authors_added_by_hand_is_no_difference_and_no_match(authors, compared):
    outcomes = {pair.outcome for pair in compared(authors, "t,a\nx,1.5\ny,2", ".csv")}
    assert outcomes == {Outcome.SAME, Outcome.UNCLEAR}


PRINTED = """
d <- mtcars[ROWS, ]
summary(d); summary(iris); summary(airquality); cor(d[COLUMNS]); colMeans(d[COLUMNS]); head(mtcars)
table(d$hp); table(d$cyl, d$carb); quantile(d$wt, 0:20 / 20); sort(d$disp) / 7
summary(lm(mpg ~ wt * factor(cyl) + hp, d)); anova(lm(mpg ~ wt + hp, d)); t.test(mpg ~ am, d)
t(sapply(d[COLUMNS], quantile, 1:9 / 10)); matrix(1:60 / 7, 3)
"""


def test_printed_results_match_at_any_width_and_in_any_order(compared):
    def printed(width, rows, columns):
        code = PRINTED.replace("ROWS", rows).replace("COLUMNS", columns)
        return rscript("-e", f"options(width = {width})", "-e", code.replace("\n", "; ")[2:])

    ours = printed(80, "1:32", "1:11")
    n_numbers = len(compared(ours, ours, ".txt"))
    for width, rows, columns in [(40, "1:32", "1:11"), (60, "32:1", "11:1"), (200, "1:32", "1:11")]:
        pairs = compared(printed(width, rows, columns), ours, ".txt")
        assert wrong(pairs) == [] and len(pairs) > 0.9 * n_numbers > 500


def test_the_word_table_is_not_paired_with_a_table(compared):
    pairs = compared("Sizes\n\n  a   b\n1.5 2.5\n\nEnd", "Sizes\n\ntable\n\nEnd", ".txt")
    assert [authors for authors, _ in wrong(pairs)][:2] == ["1.5", "2.5"]
