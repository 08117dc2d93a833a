"""Files saved by earlier releases open whole."""

import json
import zipfile
from pathlib import Path

import pytest

import rbridge as rb
from tests.specimens import all_specimens
from tests.support import dataset

FILES = sorted(Path(__file__).parent.glob("v*/*.rbridge"))


def test_every_result_class_has_a_file():
    assert {name.split("-")[0] for name in all_specimens()} <= {path.stem for path in FILES}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_opens_with_every_field(path):
    result = rb.load(path, trusted=True)
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("manifest.json"))["result"]["fields"]
    assert type(result).__name__ == path.stem
    assert stored.keys() <= result.present_fields().keys()
    assert str(result.summary())


def test_a_stored_model_still_predicts():
    fit = rb.load(Path(__file__).parent / "v1/Glm.rbridge", trusted=True)
    predicted = fit.predict(dataset("datasets", "mtcars"), type="response")
    assert predicted.to_numpy() == pytest.approx(fit.fitted_values.to_numpy(), rel=1e-12)


def test_a_stored_r_object_is_still_indexed():
    test = rb.load(Path(__file__).parent / "v1/objects/htest.rbridge", trusted=True)
    assert test["estimate"].tolist() == [3]


def test_models_that_share_pieces_still_predict():
    run = rb.load(Path(__file__).parent / "v2/Reproduction.rbridge", trusted=True)
    for model in run.models.values():
        assert list(model.predict(run.tables["d"])) == pytest.approx(list(model.fitted_values))


def test_the_report_of_a_stored_reproduction_is_written(tmp_path):
    rb.load(Path(__file__).parent / "v1/Reproduction.rbridge").report(tmp_path / "report.html")
    assert "d.csv" in (tmp_path / "report.html").read_text()


def test_a_stored_run_still_checks_an_article_and_an_older_one_says_why_not(tmp_path):
    (text := tmp_path / "a.md").write_text("It began at b = -17.579 (SE = 6.758, t = -2.901).")
    run = rb.load(Path(__file__).parent / "v1/traced/cars.rbridge")
    run.report(tmp_path / "report.html")
    assert run.claims["status"].tolist() == ["traced"] * 2
    assert run.check(text).claims["status"].tolist() == ["traced", "traced", "differs"]
    with pytest.raises(ValueError, match="earlier release"):
        rb.load(Path(__file__).parent / "v1/Reproduction.rbridge").check(text)


@pytest.mark.parametrize(
    ("is_firm", "unseeded", "expected"),
    [(True, False, ""), (False, False, "a failure"), (False, True, "draws without a seed")],
)
def test_a_run_that_stored_only_firmness_says_what_its_values_rest_on(
    tmp_path, is_firm, unseeded, expected
):
    run = rb.load(Path(__file__).parent / "v1/traced/cars.rbridge")
    computed = run.computed.rename(columns={"rests_on": "is_firm"}).assign(is_firm=is_firm)
    steps = run.steps.assign(may_rest_on="a.R:1", unseeded=unseeded)
    run.model_copy(update={"computed": computed, "steps": steps}).save(tmp_path / "old.rbridge")
    assert set(rb.load(tmp_path / "old.rbridge").computed["rests_on"]) == {expected}
