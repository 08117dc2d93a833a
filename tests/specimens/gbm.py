import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def by_formula():
    air = marked(dataset("datasets", "airquality")).rename(columns={"Wind": "<script>'wind"})
    # With n.cores = 1 the exported script starts no cluster.
    options = {"n_trees": 8, "cv_folds": 3, "r_args": {"n.cores": 1}}
    return rb.gbm.gbm("Ozone ~ .", air, distribution="gaussian", **options, seed=1)


def by_matrix():
    flowers = marked(dataset("datasets", "iris"))[50:]
    return rb.gbm.gbm_fit(flowers, "Species", n_trees=8, seed=1)


SPECIMENS = {"Gbm": by_formula, "Gbm-fit": by_matrix}
