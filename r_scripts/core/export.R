# Parts of a script that needs nothing but R. rbridge/modeling/exporting.py puts them together.

# `attached` are the packages that earlier parts of the script attach. With the `expected` table
# of a fit that is to be pooled, the part also reads that.
export_recipe <- function(model, seed, attached = list(), expected = NULL) {
  part <- recipe_part(shown_recipe(model), seed, unlist(attached))
  if (!is.null(expected)) part$reading <- table_reading(model, expected)
  part
}

# A recipe for any class leaves its last line open. That is the summary, if the class has one that
# works, since printing a fit seldom shows its standard errors.
shown_recipe <- function(model) {
  recipe <- recipe_of(model)
  if (length(recipe) && is.null(recipe$show)) {
    fit <- in_reach(model)
    given <- as.list(attr(model, "rbridge_summary_args", TRUE))
    given <- by_r_names(given, "summary", method_finder("summary", fit), list(fit))
    overview <- NULL
    said <- keeping_seed(printed_lines(overview <- attempt(model_overview(fit, given))))
    summarising <- as.call(c(quote(summary), quote(fit), given))
    recipe$show <- if (length(said)) {
      call("invisible", summarising)
    } else {
      has_summary <- !inherits(overview, c("NULL", "summaryDefault"))
      call("print", if (has_summary) summarising else quote(fit))
    }
  }
  recipe
}

recipe_part <- function(recipe, seed, attached) {
  if (is.null(recipe)) {
    refuse("This model was fitted by an R script, not by rbridge, so there is nothing to export.")
  }
  steps <- c(recipe$steps, call("<-", quote(fit), recipe$call))
  pins <- masked_functions(steps, recipe$inputs, attached)
  steps <- c(
    if (!is.null(seed)) call("set.seed", as.double(seed)), pins, steps,
    if (length(pins)) as.call(c(quote(rm), lapply(pins, `[[`, 2L)))
  )
  part <- script_part(steps, mget(recipe$variables, recipe$inputs), recipe$show)
  part$libraries <- as.list(setdiff(recipe$libraries, "stats"))
  part
}

script_part <- function(steps, variables, show) {
  list(
    code = as_script(steps), show = as_script(list(show)),
    packages = as.list(unique(unlist(lapply(c(steps, show), named_packages)))),
    # readRDS reads what keep() serialises.
    files = lapply(variables, keep)
  )
}

as_script <- function(steps) {
  paste(trimws(unlist(lapply(steps, code_lines)), "right"), collapse = "\n")
}

named_packages <- function(code) {
  if (is.call(code) && is.name(code[[1L]]) && as.character(code[[1L]]) %in% c("::", ":::")) {
    return(as.character(code[[2L]]))
  }
  if (is.call(code)) unlist(lapply(Filter(is.call, as.list(code)), named_packages))
}

# Such as `s <- gam::s`, where another part has attached mgcv.
masked_functions <- function(steps, inputs, attached) {
  called <- function(code) {
    if (is.call(code)) c(Filter(is.name, as.list(code)[1L]), unlist(lapply(as.list(code), called)))
  }
  names <- unique(as.character(unlist(lapply(steps, called))))
  unlist(lapply(names, function(name) {
    meant <- get0(name, inputs, "function")
    masks <- function(package) {
      name %in% getNamespaceExports(package) && !identical(getExportedValue(package, name), meant)
    }
    home <- if (is.function(meant)) topenv(environment(meant) %||% .BaseNamespaceEnv)
    if (isNamespace(home) && any(vapply(attached, masks, NA))) {
      call("<-", as.name(name), call("::", as.name(getNamespaceName(home)), as.name(name)))
    }
  }))
}

# Code that is seen to give the estimates and errors of the `expected` table, and their rows in it.
table_reading <- function(model, expected) {
  readers <- expression(
    coef(summary(fit))[, 1:2, drop = FALSE],
    cbind(coef(fit), sqrt(diag(as.matrix(vcov(fit))))),
    summary(fit)$p.table, summary(fit)$table, summary(fit$gam)$p.table,
    coef(summary(fit))$cond, do.call(rbind, coef(summary(fit))),
    cbind(coef(fit), survey::SE(fit)), bbmle::coef(bbmle::summary(fit)),
    as.matrix(broom::tidy(fit)[c("estimate", "std.error")])
  )
  scope <- list2env(list(fit = in_reach(model)), parent = globalenv())
  for (reader in readers) {
    if (length(rows <- rows_like(attempt(eval(reader, scope)), expected))) {
      return(reading_part(reader, rows))
    }
  }
}

reading_part <- function(reader, rows) {
  list(
    code = as_script(list(call("<-", quote(found), reader))), rows = as.list(rows),
    packages = as.list(named_packages(reader))
  )
}

# For each of the `expected` estimates its row in `found`, or 0 if it is missing. NULL unless all
# are there, with their errors.
rows_like <- function(found, expected) {
  if (length(dim(found)) != 2L || ncol(found) < 2L || !is.numeric(found[, 1L])) {
    return(NULL)
  }
  key <- function(table) {
    error <- as.double(table[, 2L])
    sprintf("%.9g %.7g", as.double(table[, 1L]) + 0, replace(error, is.na(error), NA))
  }
  rows <- replace(match(key(expected), key(found)), is.na(expected[, 1L]), 0L)
  if (!anyNA(rows)) rows
}

# The DESCRIPTION of these packages and of all that they need, but for R's own.
describe_needs <- function(packages) {
  found <- list()
  packages <- unlist(packages)
  while (length(packages <- setdiff(packages, c("R", "", names(found))))) {
    about <- attempt(utils::packageDescription(packages[1L], encoding = "UTF-8"))
    about <- if (is.list(about)) unclass(about) else list()
    needs <- strsplit(as.character(unlist(about[c("Depends", "Imports", "LinkingTo")])), ",")
    needs <- setdiff(trimws(sub("[(].*", "", gsub("\\s", " ", unlist(needs)))), "")
    kept <- about[grep("^(Version|Priority|Repository|biocViews|git_|Remote)", names(about))]
    found[[packages[1L]]] <- c(kept, list(needs = as.list(needs)))
    packages <- c(packages, needs)
  }
  Filter(function(one) length(one$Version) && !identical(one$Priority, "base"), found)
}
