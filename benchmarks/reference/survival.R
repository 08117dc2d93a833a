# The fits of benchmarks/survival.py, on the same data.

suppressPackageStartupMessages(library(rstpm2))
tables <- lapply(inputs, readRDS)
formula <- Surv(time, event) ~ x1 + x2 + x3 + x4

cases <- list(
  stpm2 = function() stpm2(Surv(time, event) ~ x1 + x2 + x3 + x4, tables[[1L]], df = 4),
  tvc = function() {
    stpm2(Surv(time, event) ~ x1 + x2 + x3 + x4, tables[[1L]], tvc = list(x1 = 2), link.type = "PO")
  },
  coxph = function() coxph(formula, tables[[2L]]),
  plsr = function() {
    pls::plsr(time ~ ., data = tables[[3L]], ncomp = 20L, scale = TRUE, validation = "CV")
  }
)
