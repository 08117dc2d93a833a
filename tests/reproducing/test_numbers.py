"""Pairing the numbers of two files, to the printed digit."""

import pytest

from rbridge.reproducing.comparing.tables import pair_tables
from rbridge.reproducing.comparing.texts import pair_texts


def wrong(pairs):
    pairs = list(pairs)
    assert pairs
    return [(pair.authors, pair.ours) for pair in pairs if not pair.agrees]


@pytest.mark.parametrize(
    ("authors", "ours", "expected"),
    [
        ("b\n0.845\n1.2", "b\n0.84512\n1.2004", []),
        ("b\n0.845\n1.2", "b\n0.84512\n1.24", [("1.2", "1.24")]),
        ("b\n0.846", "b\n0.845", [("0.846", "0.845")]),
        ("b\n0.333333333333333", "b\n0.333333333333334", []),
        ("p\n1.2e-30", "p\n1.2e-20", [("1.2e-30", "1.2e-20")]),
        ("p\n1.23E-05", "p\n1.2341e-05", []),
        ("n\n0", "n\n1", [("0", "1")]),
        ("t,a,b\nx,1,2\ny,3,4", "t,b,a\ny,4,3\nx,2,1", []),
        ("t,a\nx,1\ny,3", "t,a\nx,1", [("y", None), ("3", None)]),
        ("t,a\nx,1", "t,a\nx,1\ny,3", [(None, "y"), (None, "3")]),
        ("t,a\nx,NA\ny,2", "t,a\nx,1\ny,2", [("", "1")]),
        ("t;a\nx;1,5", '"t";"a"\n"x";1,6', [("1.5", "1.6")]),
        ('t,a\nx,"0.5 (0.3, 0.7)"', 't,a\nx,"0.5 (0.3, 0.8)"', [("0.7", "0.8")]),
        ('t,a\nx,"0.5*"', 't,a\nx,"0.5"', [("0.5*", "0.5")]),
        ("n\n1e+05", "n\n140000", [("1e+05", "140000")]),
        ("p\n0", "p\n0.4", [("0", "0.4")]),
        ("b\n-1.3e-17", "b\n4.7e-17", []),
        ("id,b\n1,0.5\n2,0.7", "id,b\n2,0.7\n1,0.5", []),
        ('"t" "b"\n"1" "x" 0.5', '"t" "b"\n"1" "x" 0.6', [("0.5", "0.6")]),
        ("t,a\n男,1", "t,a\n女,1", [("男", "女")]),
        ("mean\n1", "median\n1", [("mean", "median")]),
        ('t\tb\n"a \\"b\\"\n\nc "\t1', 't\tb\n"a \\"b\\"\nc"\t1', []),
        ("1,2\n3,4", "1,5\n3,4", [("2", "5")]),
        ("t,a\r\nZ\ufffdrich,1\r\n", "t,a\nZürich,1\n", []),
    ],
)
def test_tables(authors, ours, expected):
    assert wrong(pair_tables(authors, ours)) == expected


@pytest.mark.parametrize(
    ("authors", "ours", "expected"),
    [
        ("C was 0.65,\nand n = 1,200.", "C was 0.65, and n = 1,200.", []),
        ("b = \u22120.5 on 2020-01-02 in R 4.0.2", "b = -0.5 on 2024-05-06 in R 4.5.3", []),
        ("wt & 5.344", "wt & $-$5.344", [("5.344", "-5.344")]),
        ("CI 0.25-9.75", "CI 1.25-9.75", [("0.25", "1.25")]),
        ("p < 0.05", "p > 0.05", [("<0.05", ">0.05")]),
        ("b is NA, 2, TRUE", "b is 1.5, 2, FALSE", [("NA", "1.5"), ("TRUE", "FALSE")]),
        ("% treated: 40 [75]", "% treated: 40 [99]", [("75", "99")]),
        ("March 10, 2020: n = 3", "January 01, 2027: n = 3", []),
        ("user system elapsed\n0.1 0 0.2\nn 3", "user system elapsed\n0.3 0 0.4\nn 3", []),
        ("b = -0.5", "b = 0.5", [("-0.5", "0.5")]),
        ("| x2 | \\-1.5 |", "<td>x2</td><td>-1.5</td>", []),
        ("x 1 2 3 y", "x 1 3 2 y", [("2", "3"), ("3", "2")]),
        ("``` r\nx <- 5\n```\n## [1] 7", "```r\nx <- 6\n```\n## [1] 7", []),
    ],
)
def test_texts(authors, ours, expected):
    assert wrong(pair_texts(authors, ours)) == expected
