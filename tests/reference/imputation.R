# Stock aregImpute for each group, from a CSV of the rows and one of the recorded models.

library(Hmisc)

rows <- read.csv(inputs[1L])
models <- read.csv(inputs[2L])
rows$time_of_day <- factor(rows$time_of_day)

emit(lapply(seq_len(nrow(models)), function(k) {
  group <- rows[rows$RIAGENDR == models$sex[k] & rows$PAXINTEN > 0 & !rows$faulty, ]
  group$time_of_day <- droplevels(group$time_of_day)
  psu <- paste(group$SDMVSTRA, group$SDMVPSU)
  psu <- factor(psu, levels = strsplit(models$clusters[k], ";")[[1L]])
  coding <- contr.sum(nlevels(psu))[as.integer(psu), ]
  coding[is.na(coding)] <- 0
  group[paste0("cluster_", seq_len(ncol(coding)))] <- as.data.frame(unname(coding))
  set.seed(models$seed[k])
  fit <- aregImpute(
    as.formula(models$formula[k]), group,
    n.impute = 3, match = "closest", pmmtype = 2, tlinear = FALSE, pr = FALSE
  )
  list(values = unname(fit$imputed$PAXSTEP), r_squared = fit$rsq[["PAXSTEP"]])
}))
