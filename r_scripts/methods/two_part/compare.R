# The paper's Tables 2 and 3: the risk factor in groups, against the model without it.
#
# `sets` is a list of lists that hold `cuts`. Groups are numbered from 1, and a cut starts a group.

two_part_compare <- function(data, design, sets, null_draws, clusters = NULL,
                             cluster_robust = FALSE) {
  data <- two_part_prepare(data)
  robust <- lapply(stats::setNames(nm = names(design$parts)), function(name) {
    if (cluster_robust) clusters[two_part_in(name, data, design)]
  })
  clusters <- clusters %||% seq_len(nrow(data))
  lapply(sets, function(set) {
    cuts <- set$cuts
    grouped <- two_part_grouped(data, design, cuts)
    parts <- two_part_fit_parts(grouped, design)
    targets <- two_part_group_targets(data, design, cuts)
    tests <- Map(two_part_nested_test, parts, names(parts), robust, MoreArgs = list(data, design))
    tests <- do.call(rbind, tests)
    tests$p_value_searched <- two_part_searched_p(data, design, cuts, clusters, null_draws)
    effects <- Map(two_part_group_effects, names(targets), targets, MoreArgs = list(
      parts, Map(two_part_group_coefficients, parts, robust), grouped
    ))
    list(
      tests = tests, targets = lapply(targets, I), effects = do.call(rbind, unname(effects)),
      recycled = two_part_recycle(parts, grouped, design, targets)
    )
  })
}

two_part_grouped <- function(data, design, cuts) {
  data[[design$risk_factor]] <- factor(findInterval(data[[design$risk_factor]], cuts) + 1L)
  data
}

two_part_group_targets <- function(data, design, cuts) {
  groups <- list(as.character(seq_len(length(cuts) + 1L)))
  c(stats::setNames(groups, design$risk_factor), two_part_levels(data, design))
}

two_part_nested_test <- function(part, name, clusters, data, design) {
  model <- part$model
  rows <- data[two_part_in(name, data, design), , drop = FALSE]
  without <- stats::glm(two_part_plain_formula(name, design, NULL), model$family, rows)
  if (!is.null(clusters)) {
    groups <- stats::model.matrix(model)
    groups <- groups[, attr(groups, "assign") == 1L, drop = FALSE]
    tested <- two_part_cluster_test(without, groups, clusters)
    return(data.frame(test = "score, by clusters", tested))
  }
  is_binary <- name == "probability"
  table <- stats::anova(without, model, test = if (is_binary) "LRT" else "F")[2L, ]
  data.frame(
    test = if (is_binary) "likelihood ratio" else "F",
    statistic = table[[if (is_binary) "Deviance" else "F"]], df = table$Df,
    df_residual = model$df.residual, p_value = table[[ncol(table)]]
  )
}

# The cuts' score statistic against the null distribution of the best placing of as many cuts. It
# holds however they were placed, by eye too.
two_part_searched_p <- function(data, design, cuts, clusters, null_draws) {
  space <- two_part_space(data, design, "step", 0.05, cuts)
  forms <- two_part_forms(space, two_part_bent(space, integer()))
  scores <- two_part_null_scores(forms, space, clusters, null_draws)
  given <- match(cuts, space$points)
  largest <- function(forms) {
    best <- two_part_best(forms, space, length(cuts)) %||% given
    max(two_part_gain(forms, best), two_part_gain(forms, given))
  }
  vapply(names(forms), function(name) {
    two_part_null_p(two_part_gain(forms[name], given), largest, forms[name], scores)
  }, 0)
}

# R's table of coefficients, whose last column has the p-values.
two_part_group_coefficients <- function(part, clusters) {
  overview <- summary(part$model)
  printed <- stats::coef(overview)
  if (!is.null(clusters)) {
    columns <- stats::model.matrix(part$model)[, !overview$aliased, drop = FALSE]
    bread <- overview$cov.unscaled
    errors <- two_part_cluster_errors(part$model, columns, bread, clusters, diag(ncol(bread)))
    printed[, 4L] <- two_part_cluster_coefficients(printed[, 1L], errors)$p_value
  }
  printed
}

# Each value's rows, and in each part its coefficient against the first value, with its p-value.
two_part_group_effects <- function(variable, values, parts, tables, data) {
  effects <- Map(function(part, printed) {
    term <- match(variable, attr(part$model$terms, "term.labels"))
    if (is.na(term)) {
      return(matrix(NA_real_, length(values), 2L))
    }
    own <- names(stats::coef(part$model))[attr(stats::model.matrix(part$model), "assign") == term]
    printed <- printed[match(own, rownames(printed)), , drop = FALSE]
    step <- if (is.numeric(values)) diff(values) else 1
    cbind(c(0, step * printed[, 1L]), c(NA, printed[, 4L]))
  }, parts, tables)
  unname(cbind(tabulate(match(data[[variable]], values), length(values)), do.call(cbind, effects)))
}

# One bootstrap replicate of every set's recycled estimates, with the cuts held fixed.
two_part_compare_replicate <- function(data, design, sets, clusters = NULL) {
  data <- two_part_prepare(two_part_resample(data, clusters))
  do.call(rbind, lapply(sets, function(set) {
    grouped <- two_part_grouped(data, design, set$cuts)
    two_part_recycle(two_part_fit_parts(grouped, design), grouped, design, set$targets)
  }))
}
