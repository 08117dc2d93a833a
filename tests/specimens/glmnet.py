import rbridge as rb
from tests.specimens import marked
from tests.support import dataset


def path():
    iris = marked(dataset("datasets", "iris")).rename(columns={"Petal.Width": "<script>'width"})
    return rb.glmnet.glmnet(iris, "Species", family="multinomial", nlambda=8, control={"fdev": 0})


def cross_validated():
    vets = marked(dataset("survival", "veteran"))
    options = {"family": "cox", "nlambda": 8, "nfolds": 3, "keep": True}
    return rb.glmnet.cv_glmnet(vets, ["time", "status"], **options, seed=1)


SPECIMENS = {"Glmnet": path, "CvGlmnet": cross_validated}
