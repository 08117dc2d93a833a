import numpy as np

import rbridge as rb
from tests.arguments import Argument, Matrix
from tests.support import dataset

MODEL = """model {
  for (i in 1:32) { am[i] ~ dbern(p[i]); logit(p[i]) <- a + b * (wt[i] - 3) }
  a ~ dnorm(0, 0.1)
  b ~ dnorm(0, 0.1)
}"""


def draws(**given):
    options = {"variables": "b", "n_iter": 12, "n_adapt": 60, "n_chains": 2, "seed": 1, "n_jobs": 1}
    fit = rb.rjags.sample(MODEL, dataset("datasets", "mtcars"), **options | given)
    return np.r_[np.ravel(fit.to_frame()), [fit.dic.penalty] if fit.dic else []]


MATRICES = {
    "rjags.sample": Matrix(
        rb.rjags.sample,
        draws,
        f"""library(rjags)
        draws <- function(model, variables = "b", n.iter = 12, n.adapt = 60, n.chains = 2,
                          seed = 1, n.burn = 0, thin = 1, inits = NULL, module = NULL, off = NULL,
                          dic = NULL) {{
          set.seed(seed)
          inits <- lapply(sample.int(.Machine$integer.max, n.chains), function(seed) {{
            c(inits, .RNG.name = "base::Mersenne-Twister", list(.RNG.seed = seed))
          }})
          for (name in module) load.module(name)
          on.exit(for (name in module) unload.module(name))
          for (name in off) set.factory(name, "sampler", FALSE)
          on.exit(for (name in off) set.factory(name, "sampler", TRUE), TRUE, FALSE)
          jags <- jags.model(textConnection(model), mtcars[c("am", "wt")], inits, n.chains, n.adapt)
          if (n.burn) update(jags, n.burn)
          kept <- t(as.matrix(coda.samples(jags, variables, n.iter, thin)))
          c(kept, if (!is.null(dic)) sum(dic.samples(jags, n.iter, thin, dic)$penalty))
        }}
        model <- "{MODEL}"
        """,
        "draws(model<>)",
        {
            "variables": Argument("a", "variables = 'a'"),
            "n_iter": Argument(8, "n.iter = 8"),
            "n_chains": Argument(3, "n.chains = 3"),
            "n_adapt": Argument(80, "n.adapt = 80"),
            "n_burn": Argument(10, "n.burn = 10"),
            "thin": Argument(2, "thin = 2"),
            "inits": Argument({"b": -40}, "inits = list(b = -40)"),
            "modules": Argument("glm", "module = 'glm'"),
            "disable_samplers": Argument(
                "glm::Holmes-Held", "module = 'glm', off = 'glm::Holmes-Held'", {"modules": "glm"}
            ),
            "dic": Argument(True, "dic = 'pD'"),
            "seed": Argument(2, "seed = 2"),
        },
        meeting=("thin", "dic"),
        elsewhere={
            "separate_chains": "R has no such choice. test_rjags.py checks it.",
            **dict.fromkeys(("n_jobs", "executor", "checkpoint"), "It changes no bit, by design."),
        },
    ),
}
