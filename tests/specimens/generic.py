import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def mixed():
    data = marked(dataset("nlme", "Orthodont")).rename(columns={"age": "<script>'age"})
    return rb.fit("nlme::lme", "distance ~ `<script>'age`", data, random="~ 1 | Subject")


def ordinal():
    return rb.fit("MASS::polr", "ordered(gear) ~ wt", marked(dataset("datasets", "mtcars")))


SPECIMENS = {"Fit": mixed, "Fit-ordinal": ordinal}
