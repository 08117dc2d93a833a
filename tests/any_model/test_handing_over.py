"""Exported scripts, their locks, citations, reference levels and Word files."""

import json
import pickle
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.any_model.pooling import rules
from rbridge.environments.renv_lock import renv_lock
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset, r_values

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


@pytest.fixture(scope="module")
def births():
    frame = dataset("MASS", "birthwt")
    names = frame["race"].map({1: "white", 2: "black", 3: "other"})
    return frame.assign(race=pd.Categorical(names, ["white", "unused", "black", "other"]))


@pytest.fixture(scope="module")
def fits(births):
    noise = np.random.default_rng(1).normal(size=(3, len(births)))
    frames = (births.assign(age=births["age"] + one) for one in noise)
    return [rb.stats.glm("low ~ race + age", frame, family="binomial") for frame in frames]


def after_running(script, **expressions):
    setup = f"setwd({json.dumps(str(script.parent))}); capture.output(source('analysis.R'))"
    return r_values(setup, expressions)


def test_one_script_repeats_fits_pooled_results_and_effects(births, fits, tmp_path):
    pooled = rb.pool(iter(fits), level=0.9)
    effects = [rb.effects.comparisons(fit, "race", by=True, vcov="HC1") for fit in fits[:2]]
    results = {
        HOSTILE_NAMES[1]: rb.mgcv.gam("bwt ~ s(age)", births),
        # gam's s() is not mgcv's, which is attached by then.
        HOSTILE_NAMES[2]: rb.fit("gam::gam", "bwt ~ s(age, 3)", births),
        "again": rb.mgcv.gam("bwt ~ s(age, k = 4)", births),
        "pooled": pooled,
        "effects": effects[0],
        "both": rb.pool(effects),
    }
    found = after_running(
        rb.export_script(results, tmp_path),
        names="names(results)",
        fits="lapply(unname(results[1:3]), fitted)",
        pooled="results$pooled$coefficients",
        effects="cbind(results$effects$estimate, results$effects$std.error)",
        both="results$both$coefficients",
        lock="vapply(renv::lockfile_read('renv.lock')$Packages, `[[`, '', 'Version')",
        installed="installed.packages()[, 'Version']",
    )
    assert list(found["names"]) == list(results)
    for ours, theirs in zip(results.values(), found["fits"], strict=False):
        assert_same_bits(ours.fitted_values, theirs)
    assert list(found["pooled"].index) == list(pooled.coefficients.index)
    assert_same_bits(pooled.coefficients, found["pooled"])
    assert_same_bits(effects[0].coefficients[["estimate", "std_error"]], found["effects"])
    assert_same_bits(results["both"].coefficients, found["both"])
    # mgcv needs nlme, which needs lattice.
    assert {"mgcv", "nlme", "lattice", "gam", "marginaleffects", "sandwich"} <= {
        *found["lock"].index
    }
    assert found["lock"].to_dict().items() <= found["installed"].to_dict().items()
    assert "stats" not in found["lock"]


def test_a_pooled_result_without_its_fits_says_so(fits, tmp_path, monkeypatch):
    pooled = rb.pool(fits)
    assert len(pickle.dumps(pooled)) < len(fits[0].r_model.payload)
    monkeypatch.setattr(rules, "_MOST_BYTES_OF_MODELS", 2 * len(fits[0].r_model.payload))
    with pytest.warns(rb.RWarning, match="starts from each imputation's estimates"):
        script = rb.export_script([pickle.loads(pickle.dumps(pooled)), rb.pool(fits)], tmp_path)
    assert "glm" not in script.read_text()
    for table in after_running(script, all="unname(lapply(results, `[[`, 1L))")["all"]:
        np.testing.assert_allclose(table, pooled.coefficients, rtol=1e-13)


def test_what_plain_r_would_not_repeat_is_refused(births, fits, tmp_path):
    corrected = rb.effects.slopes(rb.survival.survreg("Surv(bwt, low) ~ age", births), by=True)
    with pytest.raises(ValueError, match="marginaleffects alone does not give"):
        corrected.export_script(tmp_path)
    older = fits[0].provenance.model_copy(update={"r_version": "3.6.3"})
    with pytest.raises(ValueError, match="made with R 3.6.3 and"):
        rb.export_script([fits[0].model_copy(update={"provenance": older}), fits[1]], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_lock_names_each_source_and_no_address():
    remote = {"RemoteType": "github", "RemoteSha": "a" * 40, "RemoteUrl": "https://secret@host"}
    described = {
        "git": {"Version": "1", **remote},
        "bio": {"Version": "2", "biocViews": "x", "git_branch": "RELEASE_3_15"},
        "own": {"Version": "3"},
    }
    lock = json.loads(text := renv_lock("4.2.1", described))
    assert [one["Source"] for one in lock["Packages"].values()] == [
        *("Bioconductor", "GitHub", "unknown")
    ]
    assert lock["Bioconductor"] == {"Version": "3.15"} and "secret" not in text


def test_citations_are_those_of_r_and_the_packages_used(births):
    cox = rb.survival.coxph("Surv(bwt, low) ~ age", births)
    text = rb.pool([cox, cox]).provenance.citations()
    assert re.findall(r"^@\w+\{(.*),$", text, re.MULTILINE) == ["R", "survival", "survival-2"]
    assert f"version {cox.provenance.packages['survival']}" in text
    assert cox.provenance.r_version in text and text.count("{") == text.count("}")


@pytest.mark.parametrize(
    ("terms", "references"),
    [
        ("race + I(smoke == 1)", ["racewhite", "I(smoke == 1)FALSE"]),
        ("0 + race + factor(ht)", ["factor(ht)0"]),
        ("relevel(race, 'other')", ['relevel(race, "other")other']),
        ("C(factor(ptl), contr.treatment(4, 2))", ["C(factor(ptl), contr.treatment(4, 2)) = 1"]),
        # Its terms are named like those of levels 1 and 2, and level 3 is no reference.
        ("C(factor(ptl %% 3 + 1), contr.sum)", []),
        ("ordered(ptl) + age:race", []),
    ],
)
def test_a_table_shows_reference_levels_only_where_there_are_some(births, terms, references):
    column = rb.table(rb.stats.lm(f"bwt ~ {terms}", births)).frame.iloc[:, 0]
    shown = list(column.index[column == "Reference"])
    assert shown == references


def test_a_first_level_without_rows_is_no_reference(births):
    fit = rb.survival.coxph("Surv(bwt, low) ~ race", births.query("race != 'white'"))
    assert "Reference" not in rb.table(fit).frame.to_numpy()
    both = rb.table([fit, rb.stats.lm("bwt ~ race", births)]).frame
    assert both.index.get_loc("racewhite") + 1 == both.index.get_loc("raceblack")


def test_levels_stay_together_when_fits_have_other_references(births):
    other = births.assign(race=births["race"].cat.set_categories(["other", "white", "black"]))
    fits = [rb.stats.lm("bwt ~ race + lwt", births), rb.stats.lm("bwt ~ race", other)]
    assert list(rb.table(fits).frame.index[1:5]) == ["racewhite", "raceblack", "raceother", "lwt"]


def test_word_has_every_cell_as_text(fits, tmp_path):
    title = "<w:b/> & \x01é"
    table = rb.table({title: fits[0], "Pooled": rb.pool(fits)}, exponentiate=[True, False])
    assert list(table.frame.index[1:4]) == ["racewhite", "raceblack", "raceother"]
    assert list(table.frame.loc["racewhite"]) == ["Reference", "", ""] * 2
    assert "racewhite" not in rb.table(fits, references=False).frame.index
    table.save(tmp_path / "table.docx")
    document = ElementTree.fromstring(
        zipfile.ZipFile(tmp_path / "table.docx").read("word/document.xml")
    )
    rows = [
        ["".join(cell.itertext()).replace("\N{MINUS SIGN}", "-") for cell in row.iter(f"{W}tc")]
        for row in document.iter(f"{W}tr")
    ]
    assert rows[0] == ["", "<w:b/> &  é", "Pooled"]
    assert rows[2:] == [list(row) for row in table.frame.itertuples()]


def test_a_script_prints_the_errors_of_any_model_and_explains_its_names(tmp_path):
    teeth = dataset("nlme", "Orthodont").rename(columns={"age": "age (years)"})
    fits = [
        rb.fit("lme4::lmer", "distance ~ `age (years)` + (1 | Subject)", teeth),
        rb.fit(
            "quantreg::rq", "mpg ~ wt", dataset("datasets", "mtcars"), summary_args={"se": "ker"}
        ),
    ]
    folder = json.dumps(str(rb.export_script(fits, tmp_path).parent))
    found = r_values(
        f"setwd({folder}); said <- capture.output(source('analysis.R'))",
        {
            "said": "paste(said, collapse = ' ')",
            "mixed": "coef(summary(lme4::lmer(distance ~ age + (1|Subject), nlme::Orthodont)))[4]",
            "median": "coef(summary(quantreg::rq(mpg ~ wt, data = mtcars), se = 'ker'))[4]",
        },
    )
    said = np.ravel(found["said"])[0]
    assert all(f"{np.ravel(found[name])[0]:.5f}" in said for name in ("mixed", "median"))
    assert f"{fits[0].columns['age (years)'].alias} is the column 'age (years)'." in said
