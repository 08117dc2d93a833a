import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def fit():
    cars = marked(dataset("datasets", "mtcars"))
    cars["kind"] = cars["am"].map({0: "<script>one", 1: "$two$"})
    return rb.stats.lm("mpg ~ wt * kind", cars)


def pooled():
    return rb.methods.imputation.pool([rb.effects.predictions(fit(), by="wt")] * 2)


SPECIMENS = {
    "Effects": lambda: rb.effects.slopes(fit(), by="kind"),
    "Effects-rows": lambda: rb.effects.predictions(fit()),
    "Pooled-effects": pooled,
}
