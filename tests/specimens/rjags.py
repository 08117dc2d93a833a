import rbridge as rb
from tests.specimens import marked
from tests.support import dataset

MODEL = """model {  # <script>
  for (i in 1:length(dist)) {
    dist[i] ~ dnorm(mu[i], tau)
    mu[i] <- b[1] + b[2] * speed[i]
  }
  for (j in 1:2) { b[j] ~ dnorm(0, 1e-4) }
  tau ~ dgamma(0.01, 0.01)
}"""


def samples():
    data = marked(dataset("datasets", "cars").head(20))
    settings = {"n_iter": 60, "n_burn": 20, "thin": 2, "n_chains": 2, "modules": "glm", "dic": True}
    return rb.rjags.sample(MODEL, data, variables=["b", "tau", "mu"], seed=1, **settings)


SPECIMENS = {"JagsSamples": samples}
