# anova.

stats_anova <- function(models, test) {
  names(models) <- paste0("model", seq_along(models))
  if (all(vapply(models, inherits, NA, "merMod"))) {
    return(anova_of_mixed(models, test))
  }
  is_spline <- length(models) > 1L && all(vapply(models, inherits, NA, "stpm2"))
  if (!is_spline) for (other in models[-1L]) anova_check_comparable(models[[1L]], other)
  packages <- unlist(lapply(models, function(model) recipe_of(model)$libraries))
  models <- lapply(models, with_recipe, NULL)
  arguments <- c(lapply(names(models), as.name), test = test)
  table <- if (is_spline) rstpm2_anova(unname(models))
  fit <- fit_model(if (is_spline) quote(bbmle::anova) else quote(stats::anova), arguments,
    dots = if (!is_spline) "test", libraries = packages, inputs = models, show = quote(print(fit))
  )
  c(model_entries(fit), list(table = table %||% anova_table(fit, length(models), test)))
}

# lme4 fits them again by maximum likelihood, and sorts them by their size.
anova_of_mixed <- function(models, test) {
  if (!all(test %in% if (length(models) > 1L) c("Chisq", "LRT"))) {
    guard("R's anova has no test=", quoted(test), " for these models. Leave test out.")
  }
  for (other in models[-1L]) {
    facts <- lapply(list(models[[1L]], other), function(model) {
      c(deparse1(stats::formula(model)[[2L]]), unlist(stats::family(model)[c("family", "link")]))
    })
    if (!identical(facts[[1L]], facts[[2L]])) {
      guard("anova compares models of one outcome, family and link. Refit them alike.")
    }
    anova_check_rows(models[[1L]], other)
  }
  # lme4 tells whether they have the same data by its name in their calls.
  for (name in names(models)) models[[name]]@call$data <- quote(data)
  fit <- fit_model(quote(stats::anova), lapply(unname(names(models)), as.name),
    libraries = "lme4", inputs = models, show = quote(print(fit))
  )
  table <- anova_table(fit, length(models), NULL)
  if (length(models) > 1L) rownames(table) <- sub("model", "Model ", rownames(fit))
  c(model_entries(fit), list(table = table))
}

anova_table <- function(table, n_models, test) {
  if (!is.data.frame(table)) {
    refuse(
      "R's anova gives no table here. Give it two nested models, or for a survey model use its ",
      "test_terms method."
    )
  }
  # Some of R's methods have one test, and give it whatever is asked for.
  if (!is.null(test) && !any(grepl(sub("Chisq|LRT", "Chi", test), names(table)))) {
    guard("R's anova has no test=", quoted(test), " for these models. Leave test out.")
  }
  vocabulary <- c(
    "Df" = "df", "Sum Sq" = "sum_sq", "Sum of Sq" = "sum_sq", "Mean Sq" = "mean_sq",
    "Res.Df" = "df_residual", "Resid. Df" = "df_residual", "RSS" = "rss",
    "Resid. Dev" = "residual_deviance", "Deviance" = "deviance", "loglik" = "log_likelihood",
    "logLik" = "log_likelihood", "-2*log(L)" = "deviance",
    "F value" = "statistic", "F" = "statistic", "Chisq" = "statistic", "Rao" = "statistic"
  )
  labels <- trimws(names(table))
  labels <- ifelse(labels %in% names(vocabulary), vocabulary[labels], tolower(labels))
  table <- data.frame(lapply(table, as.double), row.names = rownames(table))
  names(table) <- sub("^pr?\\(>.*", "p_value", labels)
  if (n_models > 1L) rownames(table) <- paste("Model", seq_len(nrow(table)))
  table
}

# R checks only the fits' numbers of rows, or drops the odd one.
anova_check_comparable <- function(first, other) {
  # R chooses its method by the first model, and that method misreads fits of other classes.
  method <- Find(function(name) !is.null(utils::getS3method("anova", name, TRUE)), class(first))
  if (is.null(method) || isS4(first)) {
    refuse("R's anova cannot compare fits of class ", quoted(class(first)[1L]), ". Use their AIC.")
  }
  is_survey <- function(model) inherits(model, c("svyglm", "svycoxph"))
  is_read <- inherits(other, sub("^coxph.*", "coxph", method))
  if (!is_read || is_survey(first) != is_survey(other)) {
    guard(
      "anova cannot compare a fit of class ", quoted(class(first)[1L]), " with one of class ",
      quoted(class(other)[1L]), ". Fit both with the same function."
    )
  }
  facts <- lapply(list(first, other), anova_facts)
  for (name in names(facts[[1L]])) {
    values <- vapply(facts, `[[`, "", name)
    if (values[1L] != values[2L]) {
      guard("anova compares models of one ", name, ", not ", quoted(values), ". Refit them alike.")
    }
  }
  anova_check_rows(first, other)
}

anova_facts <- function(model) {
  is_cox <- inherits(model, "coxph")
  family <- model[["family"]] %||% stats::gaussian()
  # Extended families put their estimates in their names, and are compared by likelihood.
  name <- family$family
  if (inherits(family, "extended.family")) name <- sub("[(].*", "", name)
  formula <- c(stats::formula(model))[[1L]]
  strata <- if (is_cox) grep("^(survival::)?strata[(]", rownames(attr(model$terms, "factors")))
  strata <- all.vars(as.expression(as.list(attr(model$terms, "variables"))[strata + 1L]))
  list(
    outcome = deparse1(formula[[2L]]),
    "family and link" = paste(c(name, family$link, family[["varfun"]]), collapse = " "),
    "method for ties" = if (is_cox) model$method else "",
    "set of strata" = paste(sort(strata), collapse = ", ")
  )
}

# Rows are told by their outcomes and the predictors that both fits have, in any order or unit.
anova_check_rows <- function(first, other) {
  frames <- lapply(list(first, other), stats::model.frame)
  numbers <- lapply(frames, function(frame) {
    names(Filter(function(x) is.numeric(x) && is.null(dim(x)), frame[-1L]))
  })
  shared <- grep("(", Reduce(intersect, numbers), fixed = TRUE, invert = TRUE, value = TRUE)
  is_same <- function(with_weights) {
    tables <- lapply(frames, function(frame) {
      weights <- if (with_weights) stats::model.weights(frame) %||% 1 else 1
      outcome <- frame[[1L]]
      outcome <- if (is_categorical(outcome)) xtfrm(factor(outcome)) else unclass(outcome)
      table <- do.call(cbind, c(list(outcome), lapply(frame[shared], rank), list(weights)))
      unname(table[do.call(order, unname(as.data.frame(table))), , drop = FALSE])
    })
    isTRUE(all.equal(tables[[1L]], tables[[2L]], tolerance = 1e-12))
  }
  # Two fits of one frame may each have dropped other rows, with the same values.
  omitted <- lapply(list(first, other), function(model) as.vector(stats::na.action(model)))
  given <- lapply(list(first, other), function(model) fit_inputs(model)$data)
  both <- Reduce(intersect, lapply(given, names))
  is_one_frame <- length(both) && identical(given[[1L]][both], given[[2L]][both])
  if (!is_same(FALSE) || (is_one_frame && !identical(omitted[[1L]], omitted[[2L]]))) {
    guard(
      "anova compares fits to the same rows, but these fits' ", nrow(frames[[1L]]), " and ",
      nrow(frames[[2L]]), " rows differ. Drop the rows with missing values, and fit both models ",
      "to that one frame."
    )
  }
  if (!is_same(TRUE)) {
    guard("anova compares fits with the same weights. Give both models the same ones.")
  }
}
