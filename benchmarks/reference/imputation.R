# The stock side of the imputation benchmark, for plain Rscript.
#   imputation.R simulate SIMULATOR.R ROWS GROUP.rds
#   imputation.R impute GROUP.rds SEED IMPUTED.rds

# One group's minutes with counts above zero, 27% of them from PSUs that recorded no steps.
simulate_group <- function(n_rows) {
  set.seed(1)
  made <- imputation_simulate(30L, max(4L, ceiling(n_rows / 95000)), 7L, 8L)
  minutes <- made$minutes[made$minutes$PAXINTEN > 0, ]
  minutes$mean_counts <- ave(as.numeric(minutes$PAXINTEN), minutes$SEQN)
  lost <- is.na(minutes$PAXSTEP)
  n_lost <- round(0.27 * n_rows)
  minutes <- minutes[sort(c(sample(which(lost), n_lost), sample(which(!lost), n_rows - n_lost))), ]
  person <- match(minutes$SEQN, made$people$SEQN)
  group <- data.frame(
    minutes[c("PAXSTEP", "PAXINTEN", "mean_counts")],
    lapply(made$people, function(column) column[person]),
    PAXDAY = factor(minutes$PAXDAY),
    time_of_day = factor(minutes$PAXHOUR %/% 6),
    row.names = NULL
  )
  group$RIDRETH1 <- factor(group$RIDRETH1)
  group
}

impute_group <- function(group, seed) {
  psu <- paste(group$SDMVSTRA, group$SDMVPSU)
  observed <- unique(psu[!is.na(group$PAXSTEP)])
  coding <- rbind(contr.sum(length(observed)), 0)
  contrasts <- paste0("cluster_", seq_len(ncol(coding)))
  row <- match(psu, observed, nomatch = nrow(coding))
  for (k in seq_along(contrasts)) group[[contrasts[k]]] <- unname(coding[row, k])
  formula <- reformulate(c(
    "PAXSTEP", "PAXINTEN", "mean_counts", "BMXBMI", "BMXHT", "BMXWAIST", "BMXLEG", "RIDAGEMN",
    "WTMEC2YR", "PAXDAY", "time_of_day", "RIDRETH1", sprintf("I(%s)", contrasts)
  ))
  loadNamespace("Hmisc")
  set.seed(seed)
  took <- system.time(fit <- Hmisc::aregImpute(
    formula, group,
    n.impute = 1, match = "closest", pmmtype = 2, tlinear = FALSE, pr = FALSE
  ))
  cat(took[["user.self"]] + took[["sys.self"]], took[["elapsed"]], "\n")
  data.frame(imputed = unname(fit$imputed$PAXSTEP[, 1]))
}

args <- commandArgs(trailingOnly = TRUE)
if (args[1] == "simulate") {
  source(args[2])
  saveRDS(simulate_group(as.integer(args[3])), args[4], compress = FALSE)
} else {
  group <- readRDS(args[2])
  saveRDS(impute_group(group, as.integer(args[3])), args[4], compress = FALSE)
}
