"""Predict fractures from simulated registers, and write a report and a model that hold no rows.

python examples/registry.py FOLDER [--quick]
"""

import argparse
import tempfile
from pathlib import Path

from rbridge.methods import registry


def main(folder: Path, quick: bool = False) -> None:
    n_people, n_trees, n_boot = (2500, 40, 2) if quick else (30_000, 1000, 20)
    with tempfile.TemporaryDirectory() as extract:
        registers = registry.simulate(
            n_people, n_predictors=20 if quick else 60, folder=extract, seed=1
        )
        cohort = registry.build_cohort(
            registers.people,
            diagnoses=registers.diagnoses,
            procedures=registers.procedures,
            redemptions=registers.redemptions,
            # These suit the simulated registers. A real study needs the protocol's lists.
            osteoporosis_drugs=["A02BC", "H02AB", "L02BG"],
            fall_drugs=["N02AA", "N05CF"],
            exclude_codes=["Z"],
        )
    print(cohort)

    review = registry.review(cohort)
    cohort = review.apply(cohort)
    sampling = {"n_trees": n_trees, "controls_per_case": 5}
    rehearsal = registry.rehearse(cohort, seed=2, **sampling)

    lasso = registry.fit_lasso(cohort, "mof", seed=3)
    boosting = registry.fit_boosting(cohort, "mof", seed=3, **sampling)
    print(lasso.by_sex.loc[registers.effects.index].assign(truth=registers.effects))

    results = [review, rehearsal]
    for model in (lasso, boosting):
        validation = registry.validate(model, cohort, n_boot=n_boot, seed=4)
        print(validation)
        results += [model, validation]

    folder.mkdir(parents=True, exist_ok=True)
    registry.write_report(folder / "registry.html", cohort, *results)
    lasso.save(folder / "lasso.rbridge", include_rows=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true", help="small sizes, for a first look")
    main(**vars(parser.parse_args()))
