"""Reading an article's numbers, which needs no R."""

import numpy as np
import openpyxl
import pytest
from matplotlib.figure import Figure

from rbridge.reproducing.tracing.groups import printed_numbers
from rbridge.reproducing.tracing.passages import as_passages
from rbridge.reproducing.tracing.reading.articles import read_article
from tests.reproducing import documents

MINUS, DASH, TIMES = "\u2212", "\u2013", "\u00d7"


def shown(passages):
    """Such as "2.5 p:<0.001 | 7", with a bar between two groups."""
    groups = {}
    for one in (one for one in printed_numbers(passages) if not one.is_aside):
        text = f"{one.relation}{one.value:g}" + "%" * one.is_percent
        groups.setdefault(one.group, []).append(
            f"{one.role.name.lower()}:{text}" if one.role else text
        )
    return " | ".join(map(" ".join, groups.values()))


def of_text(*lines):
    return shown(as_passages("a", (("", line) for line in lines)))


def of_file(path):
    return shown(read_article(path, path.name))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It held. 3.1 Direct effects were 4.2 times as large", "4.2"),
        ("It was 0.52 (n = 1242), ***p < 0.001", "0.52 count:1242"),
        ("N = 1162 [691, 1952]", "count:1162 limit:691 limit:1952"),
        (f"In 2011{DASH}13 it was 4.2", "4.2"),
        ("!²(1) = 7.01, p = .008", "df:1 statistic:7.01 p:0.008"),
        ("F(1,154) = 2.20, p = .140", "df:1 df:154 statistic:2.2 p:0.14"),
        (f"t(1,204) = {MINUS}2.5, P<0.001", "df:1204 statistic:-2.5 p:<0.001"),
        (
            "F₂,₅₁ = 5.6 and χ²(1, N = 90) = 4.1",
            "df:2 df:51 statistic:5.6 | df:1 count:90 statistic:4.1",
        ),
        ("b = 1.25, p = 4.80e⁻⁵ (Tab. 12)", "estimate:1.25 p:4.8e-05"),
        ("Items . . . . . . . . 75 Scales........77 Means . . . . . 12.5", "12.5"),
        ("b = 16.7, 95% CI = 14.2 -19.1", "estimate:16.7 limit:14.2 limit:19.1"),
        ("b = -4.3, 95% CI = -7.8 -0.8", "estimate:-4.3 limit:-7.8 limit:-0.8"),
        ("X²₂,₃₀₀ = 8.1, and then 0,545 more", "df:2 df:300 statistic:8.1 | 0.545"),
        ("M = 41.37, SD = 7.92 (age < 65)", "estimate:41.37 deviation:7.92"),
        ("b = 2.02 [.40, 3.63]", "estimate:2.02 limit:0.4 limit:3.63"),
        (f"HR 0·75, 95% CI 0·61{DASH}0·92", "estimate:0.75 limit:0.61 limit:0.92"),
        ("est = -0.65, 95% CI = -1.29 - -0.018", "estimate:-0.65 limit:-1.29 limit:-0.018"),
        ("(95% CI = -1.331-1.044)", "limit:-1.331 limit:1.044"),
        ("r = - 0.76 for 3,455.7 kg ha-1 (SE = 132.93)", "estimate:-0.76 3455.7 error:132.93"),
        (f"p = 1.2 {TIMES} 10⁻⁵; then it fell to 3E-8", "p:1.2e-05 | 3e-08"),
        (
            "M = 9.8, SD = 0.8) than (M = 7.1, SD = 1.3",
            "estimate:9.8 deviation:0.8 | estimate:7.1 deviation:1.3",
        ),
        ("Some 42.9 % had it. Of 2,375 visits", "42.9% | 2375"),
        ("Der Anteil war 0,45 (SE = 0,12)", "0.45 error:0.12"),
        ("63.4 vs 61.2, or 491/1899 (25.9%) and 8 (0.4%)", "63.4 61.2 491 1899 25.9% 8 0.4%"),
        (
            "ratio, 1.2; 95 percent confidence interval, 0.4 mm Hg to 3.4 mm Hg",
            "estimate:1.2 limit:0.4 limit:3.4",
        ),
        ("It took 5 (IQR 3-8) days", "estimate:5 limit:3 limit:8"),
        ("F1,28 = 4.5, P = 0.04. Its F1 = 0.85.", "df:1 df:28 statistic:4.5 p:0.04 | 0.85"),
        (
            "QM(1) = 3.39, and χ2(1, N = 1,204) = 5.1",
            "df:1 statistic:3.39 | df:1 count:1204 statistic:5.1",
        ),
        ("F = 71.51 on 2 and 95 DF", "statistic:71.51 df:2 df:95"),
        ("Mage = 18.9, SDage = 2.39", "estimate:18.9 deviation:2.39"),
        ("Its slope ± SE = 0.31 ± 0.10", "0.31 error:0.1"),
        ("χ2 = 40.7, df = 4, p = <0.0001", "statistic:40.7 df:4 p:<0.0001"),
        ("It was 58% (95% interval 48-67%)", "estimate:58% limit:48% limit:67%"),
        ("In 2019 it was 6438 ± 2092 kg", "6438 2092"),
        ("It holds at the 0.1 or 0.05 level, with alpha = .05 and alpha = .87", "0.87"),
        ("At 20:23:49, we fitted log(saving/100) to 0.05 mg/100 ml", "0.05"),
        ("Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05", ""),
        ("Smith (2019, p. 112) shows [14, 15] in Fig. 12 and Table 2.1 that COVID-19 rose²¹", ""),
        ("R 4.3.2, doi:10.1000/182.55, a 2 x 3 design, the 90th centile, and p < .05", ""),
    ],
)
def test_numbers_come_with_their_roles_and_groups(text, expected):
    assert of_text(text) == expected


def test_each_number_has_its_own_precision():
    numbers = printed_numbers(as_passages("a", [("", "It was 0.50, 12, 1.2e-5 and 3,455.7.")]))
    assert [one.unit for one in numbers] == pytest.approx([0.01, 1, 1e-6, 0.1])


def test_a_table_takes_roles_from_its_headings_and_errors_from_below():
    assert of_text("\tOR (95% CI)\tP value", "Age 18-25\t1.5 (1.1-2.0)\t<0.001") == (
        "estimate:1.5 limit:1.1 limit:2 p:<0.001"
    )
    rows = ["\t(1)\t(2)", "wt\t-5.34***\t-3.88*", "\t(0.56)\t(0.63)", "hp\t\t-0.03", "\t\t(0.01)"]
    assert of_text(*rows) == "-5.34 0.56 -3.88 0.63 | -0.03 0.01"


def test_headings_that_have_run_together_give_no_role():
    assert of_text("Term\tB\tEstimate SE Statistic P", "dose\t0.5\t4.92") == "estimate:0.5 4.92"


def test_a_count_among_other_large_ones_is_no_year():
    rows = ["\tYear\tOffers\tMean", "Low\t2014\t1867\t0.5", "High\t2016\t3410\t0.7"]
    assert of_text(*rows) == "1867 estimate:0.5 | 3410 estimate:0.7"


def test_a_rows_label_may_say_what_its_cells_hold():
    rows = ["\tDrug (n = 50)\tP", "Age, mean (SD)\t63.4 (11.0)\t.31", "Men, No. (%)\t12 (24)\t.52"]
    assert of_text(*rows) == "estimate:63.4 deviation:11 p:0.31 | 12 24% p:0.52"
    rows = ["\t(1)\t(2)", "Years of\t0.5\t0.6", "school\t(0.2)\t(0.3)", "Observations\t1950\t1950"]
    assert of_text(*rows) == "0.5 0.2 0.6 0.3 | count:1950 count:1950"
    assert of_text("\tDf F", "wt\t2.5 0.81") == "2.5 0.81"


ARTICLE = [
    "Abstract",
    "Heavy cars use more fuel, by 5.34 miles for each unit of weight.",
    "Introduction",
    "Others found 7.77 miles, and went on for long about the reasons for that. " * 6,
    "Results",
    "The weight of a car mattered a good deal, as we had thought, t(30) = -9.56, p < .001, and "
    "so did the power of its engine, which we also measured (b = -0.068, SE = 0.010).",
    "Table 1. The fit, with 75.3% explained.",
    [["Term", "Estimate", "SE"], ["Intercept", "37.29", "1.88"], ["Weight", "-5.34", "0.56"]],
    "Discussion",
    "It may be 8.88 elsewhere, for all that we know of cars in other places and times. " * 16,
    "References",
    "A journal of cars, 12(3), 455-467, at 4.56 a copy.",
]


@pytest.mark.parametrize("name", documents.WRITERS)
def test_every_form_gives_the_same_numbers(tmp_path, name):
    documents.WRITERS[name](tmp_path / name, ARTICLE)
    assert of_file(tmp_path / name) == (
        "5.34 | df:30 statistic:-9.56 p:<0.001 | estimate:-0.068 error:0.01 | 75.3% | "
        "estimate:37.29 error:1.88 | estimate:-5.34 error:0.56"
    )


def test_word_is_read_with_its_changes_accepted_and_its_equations(tmp_path):
    run, up = documents.word_run, '<w:vertAlign w:val="superscript"/>'
    changed = f"{run('It was 2.')}<w:del><w:r><w:delText>99</w:delText></w:r></w:del>"
    changed += f"<w:ins>{run('48')}</w:ins><w:moveFrom>{run(' 7.5')}</w:moveFrom>{run('12', up)}"
    power = f"{run(f'It held 3.1 {TIMES} 10')}{run('9', up)}"
    equation = "<m:oMath><m:r><m:t>t</m:t></m:r><m:d><m:e><m:r><m:t>19</m:t></m:r></m:e></m:d>"
    equation += "<m:r><m:t>=2.98</m:t></m:r></m:oMath>"
    body = "".join(f"<w:p>{one}</w:p>" for one in (changed, power, equation))
    documents.word_file(tmp_path / "a.docx", body)
    assert of_file(tmp_path / "a.docx") == "2.48 | 3.1e+09 | df:19 statistic:2.98"


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["a", 0.123456, 0.4297, 0.000012345])
    for cell, form in zip(book.active[1][1:], ["0.00", "0.0%", "0.0E+00"], strict=True):
        cell.number_format = form
    book.save(tmp_path / "a.xlsx")
    assert of_file(tmp_path / "a.xlsx") == "0.12 43% 1.2e-05"


@pytest.mark.parametrize("labels", [["Angina", "Stroke", "Asthma"], ["1", "2", "3"]])
def test_a_table_that_is_drawn_column_by_column_has_its_rows(tmp_path, labels):
    columns = [labels, ["27.1", "8.4", "45.0"], ["26.4", "9.2", "45.8 to 47.5"]]
    figure = Figure((8.3, 11.7))
    for k, cells in enumerate(columns):
        for n, cell in enumerate(cells):
            figure.text(0.1 + 0.3 * k, 0.9 - 0.02 * n, cell)
    figure.savefig(tmp_path / "a.pdf")
    assert of_file(tmp_path / "a.pdf") == "27.1 26.4 | 8.4 9.2 | 45 45.8 47.5"


def test_a_publishers_garbled_symbols_are_put_right(tmp_path):
    documents.pdf(tmp_path / "a.pdf", ["It was so with b ¼ 1.25 and P , 0.001, as we show."])
    assert of_file(tmp_path / "a.pdf").endswith("| estimate:1.25 p:<0.001")


def test_latex_takes_in_no_file_from_outside(tmp_path):
    (tmp_path / "private.tex").write_text("1.25")
    (folder := tmp_path / "paper").mkdir()
    start = "\\input{glyphs}\\newcommand{\\gain}{3.75}\\begin{document}\\iffalse 2.5\\fi \\gain"
    (folder / "a.tex").write_text(start)
    assert shown(read_article(folder / "a.tex", "a.tex", folder)) == "3.75"
    for name in ("../private", "absent", "a"):
        (folder / "a.tex").write_text(f"{start} \\input{{{name}}}")
        with pytest.raises(ValueError, match=f"takes in {name}"):
            read_article(folder / "a.tex", "a.tex", folder)


def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path):
    figure = Figure()
    figure.figimage(np.eye(50))
    figure.savefig(tmp_path / "scan.pdf")
    for name in ("a.pdf", "a.docx", "a.xlsx", "a.doc"):
        (tmp_path / name).write_text("It was 2.48.")
    (tmp_path / "a.md").write_text("It was 2.48.", encoding="utf-16")
    causes = {"scan.pdf": "is a scan", "a.doc": "ends in one of", "a.md": "not UTF-8"}
    for name, cause in (dict.fromkeys(["a.pdf", "a.docx", "a.xlsx"], "damaged") | causes).items():
        with pytest.raises(ValueError, match=f"{name} cannot be read.*{cause}"):
            of_file(tmp_path / name)
