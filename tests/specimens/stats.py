import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def lm():
    data = marked(dataset("datasets", "airquality")).rename(columns={"Wind": "<script>'wind"})
    return rb.stats.lm("Ozone ~ `<script>'wind` + ns(Temp, 2)", data, weights="Day")


def glm():
    return rb.stats.glm("am ~ wt", marked(dataset("datasets", "mtcars")), family="binomial")


def by_month():
    data = marked(dataset("datasets", "airquality"))
    data["Month"] = ["<script>" + str(month) for month in data["Month"][:-2]] + list(
        data.index[-2:]
    )
    return rb.fit_each(rb.stats.lm, "Ozone ~ Wind", data, by="Month", n_jobs=1)


SPECIMENS = {"Lm": lm, "Glm": glm, "Anova": lambda: rb.stats.anova(lm()), "Fits": by_month}
