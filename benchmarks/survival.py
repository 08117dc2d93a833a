"""stpm2, coxph and plsr against the same calls in a warm R."""

import tempfile
from collections.abc import Iterator

from harness import Row, for_r, main, plain_r, warm_row

import rbridge as rb
from rbridge.methods.pls_spline import simulate

FORMULA = "Surv(time, event) ~ x1 + x2 + x3 + x4"


def measure(full: bool) -> Iterator[Row]:
    spline = simulate(30_000, n_predictors=4, correlation=0.3, seed=1)
    cox = simulate(200_000, n_predictors=4, correlation=0.3, seed=1)
    wide = simulate(5_000, n_predictors=300, seed=1)
    fits = {
        "stpm2": (
            f"stpm2, {len(spline):,} rows",
            lambda: rb.rstpm2.stpm2(FORMULA, spline, df=4),
        ),
        "tvc": (
            f"stpm2, odds scale with a time-varying effect, {len(spline):,} rows",
            lambda: rb.rstpm2.stpm2(FORMULA, spline, tvc={"x1": 2}, link_type="PO"),
        ),
        "coxph": (f"coxph, {len(cox):,} rows", lambda: rb.survival.coxph(FORMULA, cox)),
        "plsr": (
            f"plsr, cross-validated, {len(wide):,} x 300",
            lambda: rb.pls.plsr("time ~ .", wide, ncomp=20, scale=True, validation="CV"),
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = [for_r(table, folder, str(n)) for n, table in enumerate((spline, cox, wide))]
        with plain_r("survival", *paths) as r_seconds:
            for case, (name, ours) in fits.items():
                yield warm_row(name, ours, lambda case=case: r_seconds(case))


if __name__ == "__main__":
    main(measure)
