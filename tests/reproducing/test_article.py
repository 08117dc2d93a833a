"""An article's numbers against a run. Each printed number is from plain Rscript."""

import random
import re
import subprocess
import sys

import openpyxl
import pytest

import rbridge as rb
from rbridge.cli import main
from tests.reproducing import documents, write_paper
from tests.support import r_values

CODE = """
d <- mtcars
m <- lm(mpg ~ wt + hp + qsec, d)
g <- glm(am ~ wt, binomial, d)
tab <- aggregate(cbind(mpg, disp, drat) ~ gear, d, mean)
tab <- aggregate(cbind(mpg, disp, drat) ~ cyl, d, sd)
t.test(disp ~ vs, d)
share_manual <- mean(d$am)
typed <- c(estimate = 0.8137, se = 0.2264)
print(typed)
saved <- read.csv("earlier.csv")
print(saved)
summary(aov(len ~ factor(dose) + supp, ToothGrowth))
mean(faithful$eruptions)
sd(faithful$eruptions)
round(typed, 3); round(saved[-1], 3); exp(saved$estimate + 1.96 * saved$se)
few <- transform(head(read.csv("sites.csv"), 4), rate = cases / people)
"""
SITES = "people,cases\n" + "".join(f"{1009 + 37 * k**2},{k % 7 + 1}\n" for k in range(60))
FILES = {"a.R": CODE, "earlier.csv": "term,estimate,se\nx,1.73194,0.41877\nz,-2.90516,0.67231\n"}
FILES["sites.csv"] = SITES


def in_r(**expressions):
    setup = "d <- mtcars; m <- lm(mpg ~ wt + hp + qsec, d); g <- glm(am ~ wt, binomial, d)"
    return r_values(setup, {name: f"unname(c({code}))" for name, code in expressions.items()})


@pytest.fixture(scope="module")
def truth():
    return in_r(
        wt="coef(summary(m))['wt', ]",
        hp="coef(summary(m))['hp', ]",
        qsec="coef(summary(m))['qsec', ]",
        limits="coef(m)[['qsec']], confint(m)['qsec', ]",
        odds="exp(c(coef(g)[['wt']], confint.default(g)['wt', ]))",
        means="t(aggregate(cbind(mpg, disp, drat) ~ gear, d, mean)[-1])",
        test="unlist(t.test(disp ~ vs, d)[c('parameter', 'statistic')])",
        anova="summary(aov(len ~ factor(dose) + supp, ToothGrowth))[[1]][2, 4:5]",
        eruptions="mean(faithful$eruptions), sd(faithful$eruptions)",
    )


@pytest.fixture(scope="module")
def parts(truth):
    rows = [[name, *(f"{x:.3f}" for x in truth[name])] for name in ("hp", "qsec")]
    means = [
        [f"Gear {k}", *(f"{x:.2f}" for x in truth["means"][3 * n : 3 * n + 3])]
        for n, k in enumerate("abc")
    ]
    return [
        "Results",
        "Weight mattered (b = {:.2f}, SE = {:.2f}, t = {:.2f}, p < .001).".format(*truth["wt"]),
        "Heavy cars are seldom manual (OR = {:.3f}, 95% CI {:.4f} to {:.3f}).".format(
            *truth["odds"]
        ),
        "Engines differ, t({:.1f}) = {:.2f}, p < .001. In all, 40.6% are manual.".format(
            *truth["test"]
        ),
        "The supplement helps, F(1, 56) = {:.2f}, p = {:.4f}.".format(*map(float, truth["anova"])),
        "Eruptions are short (M = {:.3f}, SD = {:.3f}).".format(*truth["eruptions"]),
        [["Term", "Estimate", "SE", "t", "p"], *rows],
        "Table 2. Means by gear.",
        [["", "Miles", "Displacement", "Ratio"], *means],
    ]


@pytest.fixture(scope="module")
def run(tmp_path_factory, parts):
    folder = write_paper(tmp_path_factory.mktemp("paper"), FILES)
    documents.word(folder / "Manuscript.docx", parts)
    return rb.reproduce(folder)


@pytest.fixture
def claims_of(run, tmp_path):
    def check(*parts):
        documents.markdown(tmp_path / "text.md", parts)
        return run.check(tmp_path / "text.md").claims

    return check


def test_a_manuscript_in_the_folder_is_traced_to_its_lines(run):
    claims = run.claims
    assert claims["status"].eq("traced").all()
    assert (run.verdict, run.exit_status, run.articles) == ("reproduced", 0, ("Manuscript.docx",))
    assert run.explanation.startswith(f"{len(claims)} of {len(claims)} numbers traced")
    assert " ".join(claims.columns[:8]) == "printed context where status ours source script line"
    lines = claims.groupby("passage")["line"].agg(lambda own: sorted(set(own))).tolist()
    assert lines == [[2], [3], [6, 7], [12], [13, 14], [2], [2], [4], [4], [4]]
    steps = claims.loc[claims["step"] != "", "step"].tolist()
    assert steps[0] == "exp" and steps[-1] == "percent" and all("exp" in one for one in steps[:3])
    assert 0 <= run.decoy_rate <= 0.01


@pytest.mark.parametrize("name", documents.WRITERS)
def test_every_form_of_the_article_is_traced(run, parts, tmp_path, name):
    documents.WRITERS[name](tmp_path / name, parts)
    checked = run.check(tmp_path / name)
    traced = checked.claims[checked.claims["status"] == "traced"]
    assert (checked.verdict, traced["printed"].tolist()) == (
        "reproduced",
        run.claims["printed"].tolist(),
    )


def test_what_the_code_types_or_reads_is_not_computed(run, claims_of):
    claims = claims_of("It was b = 0.814 (SE = 0.226), and then b = 1.732 (SE = 0.419).")
    assert claims["status"].tolist() == ["not found"] * 4
    assert all(run.find(one).empty for one in ("0.8137", "-2.905", "12.84", "1046"))
    assert "few" in run.find(f"{2 / 1046:.7f}")["source"].tolist()


def test_each_planted_slip_is_located_with_our_value(run, parts, tmp_path):
    generator, path = random.Random(1), tmp_path / "a.md"
    documents.markdown(path, parts)
    text, claims = path.read_text(), run.claims
    sizes = claims.groupby("group")["printed"].transform("size")
    chosen = claims[(sizes >= 3) & claims["printed"].str.fullmatch(r"-?\d+\.\d+")]
    n_located = 0
    for claim in chosen.itertuples():
        n_decimals, value = len(claim.printed.partition(".")[2]), float(claim.printed)
        shift = max(abs(value) * generator.uniform(0.03, 0.25), 2 * 10**-n_decimals)
        slip = f"{value + shift * (1 if value > 0 else -1):.{n_decimals}f}"
        path.write_text(re.sub(rf"(?<![\d.]){re.escape(claim.printed)}(?!\d)", slip, text, count=1))
        checked = run.check(path)
        slips = checked.claims[checked.claims["status"] == "differs"]
        assert set(slips["printed"]) <= {slip}
        if len(slips):
            assert slips["ours"].item() == pytest.approx(value, abs=0.51 * 10**-n_decimals)
            assert (checked.verdict, checked.exit_status) == ("differs", 3)
        n_located += len(slips)
    assert len(chosen) > 20 and n_located >= 0.9 * len(chosen)


def test_slips_of_other_kinds(truth, claims_of):
    def differing(text):
        claims = claims_of(text)
        return claims.loc[claims["status"] == "differs", "ours"].tolist()

    estimate, error, statistic, p = truth["qsec"]
    mean, deviation = truth["eruptions"]
    assert differing(f"b = {estimate:.3f}, SE = {error:.3f}, p < .05") == pytest.approx([p])
    assert differing(f"M = {mean + 0.09:.3f}, SD = {deviation:.3f}") == pytest.approx([mean], 1e-6)
    # The error and the statistic stand where the limits should.
    limits = differing(f"The slope was {estimate:.3f} (95% CI {error:.3f} to {statistic:.3f}).")
    assert limits == pytest.approx(truth["limits"][1:], abs=0.05)
    turned = "b = -{:.3f}, 95% CI [{:.3f}, {:.3f}]".format(*truth["limits"])
    assert differing(turned) == pytest.approx([estimate])


def test_a_short_lone_number_is_only_possible_and_cut_digits_are_named(truth, claims_of):
    assert claims_of("The price rose by 0.6 in that year.")["status"].tolist() == ["possible"]
    assert f"{truth['wt'][0]:.3f} {truth['wt'][1]:.4f}" == "-4.359 0.7527"
    claims = claims_of("Weight costs b = 4.35, SE = 0.7527.")
    assert claims[["status", "step"]].to_numpy().tolist() == [
        ["traced", "sign, cut off"],
        ["traced", ""],
    ]


def test_another_papers_article_is_never_reproduced(run, parts, tmp_path):
    documents.markdown(path := tmp_path / "a.md", parts)
    text, n_traced, n_numbers = path.read_text(), 0, 0
    for generator in map(random.Random, range(8)):

        def moved(found, generator=generator):
            n_units = int(found[0].replace(".", ""))
            n_units += max(2, round(n_units * generator.uniform(0.03, 0.25)))
            return f"{n_units / 10 ** len(found[1]):.{len(found[1])}f}"

        path.write_text(re.sub(r"\d+\.(\d+)", moved, text))
        other = run.check(path)
        assert (other.verdict, other.exit_status) == ("incomplete", 5)
        n_traced += other.claims["status"].eq("traced").sum()
        n_numbers += len(other.claims)
    assert n_traced <= 0.01 * n_numbers


def test_one_result_that_is_not_found_keeps_it_from_reproduced(run, parts, tmp_path):
    for more, verdict in [
        ("Others found 7.77.", "reproduced"),
        ("t(77) = 6.66, p = .033", "incomplete"),
    ]:
        documents.markdown(tmp_path / "a.md", [*parts, more])
        assert run.check(tmp_path / "a.md").verdict == verdict


def test_find_gives_each_value_that_prints_so(run, truth):
    found = run.find(f"{truth['wt'][0]:.3f}")
    assert found["value"].tolist() == pytest.approx([truth["wt"][0]] * len(found))
    assert {("m", "a.R", 2)} <= set(
        zip(found["source"], found["script"], found["line"], strict=True)
    )
    assert found["label"].str.contains("wt").all()
    assert run.find("40.6%")["source"].tolist() == ["share_manual"]
    with pytest.raises(ValueError, match="one number"):
        run.find("0.1 and 0.2")


def test_a_saved_run_checks_another_text_without_r(run, parts, tmp_path):
    run.save(tmp_path / "results.rbridge")
    documents.word(
        tmp_path / "revised.docx", [parts[0], parts[1].replace("t = -5.", "t = -6."), parts[4]]
    )
    code = (
        "import rbridge as rb; print(rb.load('results.rbridge').check('revised.docx').explanation)"
    )
    no_r = {
        "RBRIDGE_HOME": str(tmp_path / "none"),
        "RBRIDGE_OFFLINE": "1",
        "PYTHONPATH": ":".join(sys.path),
    }
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=no_r, text=True)
    assert said.startswith("7 of 8 numbers traced, 1 differs, in revised.docx.")
    run.save(tmp_path / "lean.rbridge", include_rows=False)
    lean = rb.load(tmp_path / "lean.rbridge")
    assert "reproduced" in repr(lean)
    with pytest.raises(ValueError, match="per-row"):
        lean.check(tmp_path / "revised.docx")


def test_the_report_and_the_spreadsheet_keep_text_as_text(run, truth, tmp_path):
    evil = "=1+1 <script>alert(x)</script> <img src=x>"
    text = "{} b = {:.2f}, SE = {:.2f}, t = 9.99".format(evil, *truth["wt"])
    documents.word(tmp_path / "<b>.docx", [text])
    checked = run.check(tmp_path / "<b>.docx")
    checked.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<script") == 1 and not any(
        tag in page for tag in ("<img src=x", "<b>", "http:")
    )
    assert (
        page.index("Numbers that differ") < page.index("The printed numbers") < page.index("Models")
    )
    assert "m &lt;- lm(mpg ~ wt + hp + qsec, d)" in page.partition("<div popover")[2]
    checked.save_claims(tmp_path / "claims.xlsx")
    printed, context, _, status, ours = openpyxl.load_workbook(tmp_path / "claims.xlsx").active[2][
        :5
    ]
    assert (printed.value, printed.data_type, context.data_type) == ("-4.36", "s", "s")
    assert (context.value, status.value, ours.value) == (
        text,
        "traced",
        pytest.approx(truth["wt"][0]),
    )


def test_comments_and_saved_tables_are_claims_too(tmp_path, truth):
    code = """
    m <- lm(mpg ~ wt + hp + qsec, mtcars)  # as in lm(y ~ x, weights = 0.25)
    #      Estimate Std. Error
    # wt    {:.5f}    {:.5f}
    # hp    {:.5f}    {:.5f}
    sd(faithful$eruptions)  # {:.5f}
    """.format(*truth["wt"][:2], *truth["hp"][:2], truth["eruptions"][1])
    table = "term,estimate,se,t\nqsec,{:.4f},{:.4f},1.4629\n".format(*truth["qsec"])
    run = rb.reproduce(write_paper(tmp_path / "one", {"a.R": code}))
    assert (run.verdict, run.claims["status"].tolist()) == ("reproduced", ["traced"] * 5)
    assert run.claims["where"].tolist() == ["line 3"] * 2 + ["line 4"] * 2 + ["line 5"]
    run = rb.reproduce(write_paper(tmp_path / "one", {"tables/t1.csv": table}))
    slips = run.claims[run.claims["status"] == "differs"]
    assert (run.verdict, slips["file"].tolist()) == ("differs", ["tables/t1.csv"])
    assert slips["ours"].item() == pytest.approx(truth["qsec"][2])


def test_the_plan_names_the_article_and_a_bad_one_stops_the_run_early(tmp_path, parts, capsys):
    folder = write_paper(tmp_path, {"a.R": "stop('ran')", "bad.pdf": "x", "README.md": "Results"})
    (folder / "lit").mkdir()
    for name in ("paper/v1.pdf", "paper/v2.pdf", "lit/paper.pdf"):
        (folder / name).parent.mkdir(exist_ok=True)
        documents.pdf(folder / name, parts)
    assert main(["reproduce", str(folder), "--plan"]) == 0
    assert "The article is paper/v2.pdf." in capsys.readouterr().out
    assert not rb.plan_reproduction(folder, article=[]).articles
    with pytest.raises(ValueError, match="bad.pdf cannot be read"):
        rb.reproduce(folder, article=["paper/v1.pdf", "bad.pdf"])
    with pytest.raises(FileNotFoundError, match="absent.pdf"):
        rb.reproduce(folder, article="absent.pdf")


def test_odd_texts_and_a_run_without_values_raise_nothing(run, tmp_path):
    generator = random.Random(0)
    pieces = ["1", "0.05", "-3.2", "1e999", "9" * 400, "0", "37.285", "F(", "SE", "CI ", "Results"]
    pieces += [*"%()[<p\n\u00b2", ", ", " = ", " | ", "\n|-|-|\n", "\n\n", " to "]
    bare = rb.reproduce(write_paper(tmp_path / "paper", {"a.R": "f <- function() NULL"}))
    for n in range(12):
        text = "".join(generator.choices(pieces, k=400))
        (path := tmp_path / f"a.{['md', 'tex', 'html'][n % 3]}").write_text(text)
        assert run.check(path).verdict != "reproduced"
        assert set(bare.check(path).claims["status"]) <= {"not found"}


def test_a_wrong_part_takes_no_evidence_from_its_group(run, truth, parts, tmp_path):
    estimate, error, statistic, p = truth["wt"]
    odds = "OR = {:.3f}, 95% CI {:.4f} to {:.3f}".format(*truth["odds"])
    for wrong in (
        f"b = {estimate:.2f}, SE = {error:.2f}, t = {statistic:.2f}, p = {truth['qsec'][3]:.3f}",
        f"b = {-estimate:.2f}, SE = {error:.2f}, t = {statistic:.2f}",
        f"{odds}, p < .001",
    ):
        documents.markdown(tmp_path / "a.md", [*parts, f"Again, {wrong}."])
        assert run.check(tmp_path / "a.md").verdict == "differs", wrong
    documents.markdown(tmp_path / "a.md", [*parts, "Power mattered too (OR = 7.77)."])
    assert run.check(tmp_path / "a.md").verdict == "incomplete"
    right = f"It is {-estimate:.2f} miles lower (SE = {error:.2f}, t = {statistic:.2f}). "
    right += f"{odds}, p < .01."
    note = [["Term", "(1)"], ["Note:", "*p<0.1; **p<0.05; ***p<0.01"]]
    documents.markdown(tmp_path / "a.md", [*parts, right, note])
    assert p < 0.001 and run.check(tmp_path / "a.md").claims["status"].eq("traced").all()
