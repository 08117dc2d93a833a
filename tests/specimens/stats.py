import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def lm():
    data = marked(dataset("datasets", "airquality")).rename(columns={"Wind": "<script>'wind"})
    return rb.stats.lm("Ozone ~ `<script>'wind` + ns(Temp, 2)", data, weights="Day")


def glm():
    return rb.stats.glm("am ~ wt", marked(dataset("datasets", "mtcars")), family="binomial")


SPECIMENS = {"Lm": lm, "Glm": glm, "Anova": lambda: rb.stats.anova(lm())}
