"""Every model of some packages' help-page examples, through `from_r` and `rb.fit`.

    unshare -n python scripts/help_models FOLDER --set design --most 3

The R in use must have the packages. FOLDER keeps the models and R's answers for later runs.
"""

import argparse
import json
import subprocess
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from judging import (
    REFUSALS,
    Finding,
    is_model,
    judge_count,
    judge_predictions,
    judge_rows,
    judge_table,
)
from tqdm import tqdm

import rbridge as rb
from rbridge.environments.discovery import find_runtime

SETS = {
    "design": "stats MASS nlme lme4 survival plm fixest drc segmented timereg ranger cmprsk lfe "
    "gamlss gee mlogit gam rms pscl ordinal betareg quantreg AER ivreg estimatr robustbase VGAM "
    "randomForest earth mda kernlab partykit minpack.lm scam mboost gnm aod speedglm biglm "
    "systemfit locfit e1071 penalized blme",
    "held-out": "Cubist arm gmm gss lmodel2 phylolm robust glm2 tree naivebayes flexmix forecast "
    "fracdiff tseries ipred lava maxLik polspline prodlim caret nnls SuperLearner urca ape conquer "
    "bbmle multcomp party mclust",
    "third": "mmrm vars fGarch lars leaps C50 neuralnet xgboost fitdistrplus MuMIn mixtools "
    "vegan FactoMineR MatchIt randomForestSRC grf mirt strucchange riskRegression evd "
    "Epi",
    "fourth": "psych parsnip lightgbm MCMCpack mediation ade4 pec fda ks elasticnet LiblineaR "
    "kohonen dbscan brglm extRemes spatstat.model phangorn dbarts sem np",
    "fifth": "addhazard ahaz aods3 bife brglm2 censReg coxphw crrSC drgee eha frailtyEM frontier "
    "geeM GLMMadaptive glmpath glmx hdm icenReg joineR lcmm logspline mclogit mexhaz mhurdle "
    "midasr MNP NADA panelr pglm PROreg Rchoice REndo sampleSelection smcure spatialreg splm ssfa "
    "survivalMPL truncreg WeightIt",
    "sixth": "aftgee alpaca aster BMA casebase coxphf coxrobust DirichletReg dynlm feisr "
    "frailtyHL gamm4 glmertree glmmLasso glmtoolbox gmnl hglm JM LARF lm.beta lqmm metaplus mfx "
    "micEconCES mixlm multgee nestedLogit pch poLCA quantregForest rdrobust robustlmm serp "
    "spatialprobit sphet spmodel ssmrob svylme tsDyn WeMix",
    "seventh": "bcmixed BMS bshazard bst buildmer cmprskQR complmrob CRTgeeDR gamboostLSS "
    "grplasso grpreg hda invGauss islasso mbest mblm mets msm ncvreg OneR OrthoPanels pamr "
    "panelvar pdynmc pedigreemm Rborist rFerns robsurvey robumeta rrcov sda semsfa TransModel",
    "eighth": "abcrf acepack analogue BART bdrc bnlearn catboost deming DiceKriging DoseFinding "
    "eigenmodel fable fastglm gglasso gstat Hmsc KernelKnn lda maxnet mhsmm nls2 orcutt "
    "prais robslopes Rphylopars RRF smurf spikeslab susieR timsac",
    "ninth": "actuar ada BayesFactor bayesm BGLR CDM depmixS4 ergm etm GPfit haplo.stats labdsv "
    "markovchain Matching MatrixModels mcr mlr NMF phytools princurve qgam rmutil "
    "rrBLUP spatial statmod surveillance TAM unmarked vcdExtra",
}
_RESTORE = """
rm(list = ls())
saved <- readRDS(.path)
for (.name in rev(saved$attached)) suppressMessages(library(.name, character.only = TRUE))
.fit <- saved$fit
invisible(list2env(saved$variables, globalenv()))
"""


def plain_r(script: str, *arguments: object) -> None:
    runtime = find_runtime()
    command = [runtime.rscript, "--vanilla", Path(__file__).with_name(script), *arguments]
    subprocess.run(list(map(str, command)), env=runtime.environment(), capture_output=True)


def adopted(path: Path, reference: dict[str, Any], r: rb.Workspace) -> Iterator[Finding]:
    r[".path"] = path
    r.run(_RESTORE)
    fit = rb.from_r(r[".fit"])
    data = None
    if Path(f"{path}.data").exists():
        data = r.eval("`oldClass<-`(readRDS(paste0(.path, '.data')), 'data.frame')")
    yield from judge_table(fit, reference)
    yield from judge_count(fit, reference)
    yield from judge_rows(fit, reference, data)
    if data is not None:
        yield from judge_predictions(fit, reference, data)


def fitted(path: Path, reference: dict[str, Any]) -> Iterator[Finding]:
    """The rows are shuffled and have text labels, and one has a missing value."""
    data: pd.DataFrame = rb.read(f"{path}.changed", trusted=True)
    data.index = pd.Index([f"id {7 * number % 9973}" for number in range(len(data))])
    arguments = {name: rb.RCode(code) for name, code in (reference["arguments"] or {}).items()}
    fit = rb.fit(reference["fun"], reference["formula"], data, seed=1, **arguments)
    if fit.provenance.departures:
        return
    kept = data.iloc[reference["kept"]]
    yield from judge_table(fit, reference)
    yield from judge_count(fit, reference)
    yield from judge_rows(fit, reference, data)
    yield from judge_predictions(fit, reference, kept)


def outcome(findings: Iterator[Finding]) -> list[Finding]:
    found = []
    try:
        with rb.options(timeout=30):
            found.extend(findings)
    except REFUSALS as error:
        found.append(("said", f"refused: {str(error)[:200]}"))
    except Exception as error:
        found.append(("said", f"failed: {error!r:.200}"))
    return found


def examine(package: str, folder: Path, most: int | None) -> Iterator[dict[str, Any]]:
    if not any(folder.glob(f"{package}~*.rds")):
        plain_r("gather.R", package, folder)
    by_class = defaultdict(list)
    for path in sorted(folder.glob(f"{package}~*.rds")):
        by_class[path.name.split("~")[1]].append(path)
    # Spread over the pages.
    steps = {name: -(-len(some) // (most or len(some))) for name, some in by_class.items()}
    paths = [path for name, some in by_class.items() for path in some[:: steps[name]]]
    if unknown := [path for path in paths if not Path(f"{path}.json").exists()]:
        plain_r("reference.R", *unknown)
    with rb.Workspace() as r:
        for path in paths:
            if not Path(f"{path}.json").exists():
                continue
            reference = json.loads(Path(f"{path}.json").read_text(errors="replace"))
            if not is_model(reference["adopted"]):
                continue
            record = {"model": path.name, "class": path.name.split("~")[1]}
            findings = adopted(path, reference["adopted"], r)
            yield record | {"route": "from_r", "findings": outcome(findings)}
            if "fitted" in reference:
                findings = fitted(path, reference["fitted"])
                yield record | {"route": "rb.fit", "findings": outcome(findings)}


def verdict(records: list[dict[str, Any]]) -> str:
    kinds = {kind for record in records for kind, _ in record["findings"]}
    return "wrong in silence" if "wrong" in kinds else "refused or noted" if kinds else "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS, default="design")
    parser.add_argument("--packages", nargs="+", help="in place of a set")
    parser.add_argument("--most", type=int, help="models of each class in a package")
    parser.add_argument("--output", default="findings.json")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    records = []
    for package in tqdm(given.packages or SETS[given.set].split(), disable=None):
        records += examine(package, given.folder.absolute(), given.most)
        (given.folder / given.output).write_text(json.dumps(records, indent=1))
    by_class = defaultdict(list)
    for record in records:
        by_class[record["class"]].append(record)
    for name, some in by_class.items():
        texts = {text[:60]: (one, kind, text) for one in some for kind, text in one["findings"]}
        for one, kind, text in list(texts.values())[:3]:
            print(f"{kind}: {name}, {one['route']} of {one['model']}: {text!r}")
    print("Models:", len({record["model"] for record in records}))
    print("Runs:", dict(Counter(verdict([record]) for record in records)))
    print("Classes:", dict(Counter(map(verdict, by_class.values()))))


if __name__ == "__main__":
    main()
