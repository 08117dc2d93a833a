"""Where original=True reaches, and what it leaves alone."""

import re
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import rbridge as rb
from rbridge.environments.lock import locked_r_versions
from rbridge.runtime import process
from rbridge.runtime.calls import run
from tests.original.cases import COX, SETUP, frames, strata, trees
from tests.support import ROOT, assert_same_bits, r_values, rscript

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")
OFFSETS = "carb ~ hp + offset(lw) + offset(drat)"
PATCHED = ("gbm", "glmnet", "Hmisc", "mgcv", "rstpm2")


def estimates(fit):
    return fit.coefficients["estimate"]


PLAIN = {
    "lm": lambda d: rb.stats.lm("mpg ~ poly(wt, 2) + g", d.mt, offset="lw"),
    "gam": lambda d: rb.mgcv.gam("mpg ~ s(wt, k=4) + g + offset(lw)", d.mt),
    "coxph": lambda d: rb.survival.coxph(COX + "nodes + strata(meno)", d.gb),
    "stpm2": lambda d: rb.rstpm2.stpm2(COX + "hormon", d.gb, weights="w"),
    "plsr": lambda d: rb.pls.plsr("mpg ~ wt + hp + g", d.mt),
    "svyby": lambda d: rb.survey.svyby("~I(txt == 'E')", "won", strata(d)),
    "cv_glmnet": lambda d: rb.glmnet.cv_glmnet(d.mt[["mpg", "wt", "hp"]], "mpg", nfolds=3, seed=1),
    "gbm": lambda d: trees("t ~ age + nodes", d, cv_folds=2),
    "areg_impute": lambda d: rb.hmisc.areg_impute(
        "~ Ozone + Wind", d.air, match="kclosest", kclosest=2, seed=1
    ),
    "risk_score": lambda d: rb.methods.risk_score.fit(
        rb.methods.risk_score.simulate(n_per_population=150, seed=1),
        outcome="event",
        components=["MVPA"],
    ),
}


def numbers(fit):
    fields = fit.present_fields()
    table = fields.get("coefficients", fields.get("losses"))
    return fit.imputed["Ozone"].astype(float) if table is None else table


@pytest.mark.parametrize("name", PLAIN)
def test_without_departures_the_numbers_are_those_of_the_stock_package(name):
    fit = PLAIN[name](frames())
    with rb.options(original=True):
        stock = PLAIN[name](frames())
    assert (fit.provenance.departures, fit.provenance.original) == ((), False)
    assert "Departures" not in str(fit.summary())
    assert stock.provenance.original
    assert_same_bits(numbers(fit), numbers(stock))


@pytest.mark.parametrize("package", PATCHED)
def test_each_patch_is_tested_on_the_locked_version(package):
    tested = run(f"{package.lower()}_patched_versions", {})
    assert tested.to_dict() == {package: locked_r_versions()[package]}


@pytest.fixture
def other_versions(tmp_path, monkeypatch, new_workers):
    """R scripts whose patches are for no version, and fail if they are used all the same."""
    scripts = shutil.copytree(ROOT / "r_scripts", tmp_path / "scripts")
    for path in scripts.rglob("patch*.R"):
        text = re.sub(r'(_versions <- function\(\) c\(\w+ =) ".*"', r"\1 '0'", path.read_text())
        patches = "rewired|hmisc_quicker_copy|mgcv_binomial_pql|rstpm2_shed_workings"
        path.write_text(re.sub(rf"(?m)^({patches}) <- .*", r"\g<0> stop('patched')", text))
    monkeypatch.setattr(process, "scripts_folder", lambda: scripts)
    monkeypatch.setattr("rbridge.modeling.fitting.Call.shares_folds", lambda *_: False)


def test_on_another_version_the_stock_function_runs(request):
    names = ("stpm2", "cv_glmnet", "gbm", "areg_impute", "risk_score")
    patched = [PLAIN[name](frames()) for name in names]
    request.getfixturevalue("other_versions")
    for name, expected in zip(names, patched, strict=True):
        assert_same_bits(numbers(PLAIN[name](frames())), numbers(expected))
    with pytest.raises(ValueError, match="align_cv_weights=False"):
        trees("t ~ age", frames(), weights="w", cv_folds=2)
    with pytest.warns(rb.RWarning, match="far recipients get the first donor"):
        rb.hmisc.areg_impute("~ Ozone + Wind", frames().air)
    with pytest.warns(rb.RWarning, match="matched backwards"):
        rb.hmisc.areg_impute("~ kind + Petal.Length", frames().flowers, match="closest")


REFUSED = {
    "text of numbers": (
        lambda d: rb.stats.lm("mpg ~ gear", d.mt.astype({"gear": str})),
        "lm(mpg ~ factor(gear), mt)",
    ),
    "three levels": (
        lambda d: rb.stats.glm("factor(g) ~ wt", d.mt, family="binomial"),
        "glm(factor(g) ~ wt, binomial, mt)",
    ),
    "numbered groups": (
        lambda d: rb.mgcv.gam("mpg ~ s(gear, bs='re')", d.mt),
        "list(coefficients = coef(gam(mpg ~ s(gear, bs = 're'), data = mt))[1])",
    ),
    "event codes": (
        lambda d: rb.survival.coxph("Surv(t, grade - 1) ~ age", d.gb),
        "coxph(Surv(t, grade - 1) ~ age, gb)",
    ),
    "weights in a frailty": (
        lambda d: rb.rstpm2.stpm2(COX + "hormon", d.gb, df=1, weights="w", cluster="id"),
        "stpm2(Surv(t, status) ~ hormon, gb, df = 1, weights = w, cluster = gb$id)",
    ),
    "missing values": (lambda d: rb.survey.svymean("gap", strata(d)), "svymean(~gap, S)"),
    "an ignored argument": (
        lambda d: rb.pls.plsr("mpg ~ wt + hp", d.mt, segments=3),
        "list(coefficients = c(coef(pls::plsr(mpg ~ wt + hp, data = mt), intercept = TRUE)))",
    ),
}


def test_what_r_takes_is_not_refused():
    in_r = r_values(SETUP, {name: f"coef({r})" for name, (_, r) in REFUSED.items()})
    for name, (call, _) in REFUSED.items():
        with pytest.raises(ValueError):
            call(frames())
        with rb.options(original=True):
            assert_same_bits(estimates(call(frames())), in_r[name])


def test_an_explicit_argument_wins():
    d, options = frames(), {"weights": "w", "cv_folds": 2}
    aligned = trees("t ~ age", d, **options)
    repaired = rb.hmisc.areg_impute("~ Ozone + Temp + Wind", d.air, seed=1)
    with rb.options(original=True):
        again = trees("t ~ age", d, align_cv_weights=True, **options)
        imputed = rb.hmisc.areg_impute(
            "~ Ozone + Temp + Wind", d.air, far_recipients="closest", seed=1
        )
    assert_same_bits(again.losses, aligned.losses)
    assert again.provenance.departures == ("own weights in folds",)
    assert imputed.imputed["Ozone"].equals(repaired.imputed["Ozone"])


def test_a_result_goes_on_answering_as_it_was_fitted(tmp_path):
    d = frames()
    with rb.options(original=True):
        fit = rb.mgcv.gam("carb ~ hp", d.mt, family="poisson", offset="lw")
        boosted = trees("nodes ~ age", d, distribution="poisson", offset="a")
        inside = boosted.predict(d.gb)
    boosted.save(tmp_path / "fit")
    assert_same_bits(rb.load(tmp_path / "fit", trusted=True).predict(d.gb), inside)
    assert not np.allclose(np.exp(fit.predict(d.mt)), fit.fitted_values)


def each(**more):
    fits = rb.fit_each(rb.mgcv.gam, OFFSETS, frames().mt, by="am", family="poisson", seed=1, **more)
    return fits, estimates(fits).loc[1.0]


def test_it_reaches_tasks_executors_and_checkpoints(tmp_path):
    manual = frames().mt.query("am == 1")
    with rb.options(original=True), ProcessPoolExecutor(1, get_context("spawn")) as executor:
        expected = estimates(rb.mgcv.gam(OFFSETS, manual, family="poisson"))
        fits, found = each(executor=executor, checkpoint=tmp_path / "original")
    assert_same_bits(found, expected)
    assert_same_bits(estimates(fits[1.0]), expected)
    with pytest.raises(ValueError, match="the option original"):
        each(checkpoint=tmp_path / "original")
    for _ in ("run", "resume"):
        fits, found = each(checkpoint=tmp_path / "default")
        assert fits.provenance.departures == ("offsets added up",)
        assert not np.allclose(found, expected)


def test_it_reaches_recordings(tmp_path):
    def fit():
        return rb.mgcv.gam(OFFSETS, frames().mt, family="poisson")

    frames()
    with rb.validation.recording(tmp_path, "record"):
        default = fit()
    with rb.validation.recording(tmp_path):
        assert fit() == default
        with (
            rb.options(original=True),
            pytest.raises(rb.validation.RecordingError, match="option original"),
        ):
            fit()
    assert default.provenance.departures == ("offsets added up",)


def test_it_reaches_the_exported_script(tmp_path):
    with rb.options(original=True):
        fit = rb.mgcv.gam(OFFSETS, frames().mt, family="poisson")
    script = fit.export_script(tmp_path)
    assert "offset(lw) + offset(drat)" in " ".join(script.read_text().split())
    code = "invisible(capture.output(source('analysis.R'))); cat(sprintf('%a', coef(fit)))"
    printed = rscript("-e", code, cwd=tmp_path)
    assert_same_bits(estimates(fit), [float.fromhex(word) for word in printed.split()])
