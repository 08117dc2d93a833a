# Rewriting a model so that mgcv reads it as R's other models would.

# Of several offset() terms, mgcv fits only the first.
mgcv_one_offset <- function(formula) {
  if (is.list(formula)) {
    return(lapply(formula, mgcv_one_offset))
  }
  if (!is.call(formula) || formula[[1L]] != "~") {
    refuse("Each further formula needs a tilde, as in '~ s(x)'.")
  }
  terms <- stats::terms(eval(call("~", formula[[length(formula)]])))
  offsets <- offset_terms(terms)
  if (length(offsets) < 2L || !departs("offsets added up")) {
    return(formula)
  }
  total <- Reduce(function(a, b) call("+", a, b), lapply(offsets, `[[`, 2L))
  labels <- c(attr(terms, "term.labels"), deparse1(call("offset", total)))
  merged <- stats::reformulate(labels, intercept = attr(terms, "intercept") == 1L)
  formula[[length(formula)]] <- merged[[2L]]
  formula
}

# Text among `objects` that a smooth takes as groups, such as the matrix in s(fac, by = L).
mgcv_factor_objects <- function(objects, smooths) {
  used <- unlist(lapply(smooths, function(smooth) c(smooth$term, smooth$by)))
  for (name in intersect(names(Filter(is.character, objects)), used)) {
    objects[[name]] <- structure(factor(objects[[name]]), dim = dim(objects[[name]]))
  }
  objects
}

# Applies `visit` to each variable of a formula, of its smooths and of gamm's structures.
mgcv_map_variables <- function(code, visit) {
  joins <- c("~", "+", "-", "*", "/", ":", "^", "(", "|", "%in%", "s", "te", "ti", "t2")
  is_join <- is.call(code) && (deparse1(code[[1L]]) %in% joins || "~" %in% all.names(code))
  # Between a column and a set of values, %in% is R's own operator.
  is_join <- is_join && !(identical(code[[1L]], quote(`%in%`)) && !is.name(code[[3L]]))
  if (is.list(code)) {
    lapply(code, mgcv_map_variables, visit)
  } else if (is_join) {
    as.call(c(code[[1L]], lapply(as.list(code)[-1L], mgcv_map_variables, visit)))
  } else if (is.language(code)) {
    visit(code)
  } else {
    code
  }
}

# Text that an expression reads arrives as character, but smooths, and bam's terms, need a factor.
# Such a column becomes one, and expressions to which that would matter get as.character().
mgcv_with_factors <- function(arguments, env) {
  parts <- intersect(c("formula", "random", "correlation", "weights"), names(arguments))
  text <- arguments$data
  bare <- names(arguments[["random"]])
  mgcv_map_variables(arguments[parts], function(code) {
    if (is.name(code)) bare <<- c(bare, as.character(code))
    code
  })
  columns <- intersect(names(Filter(is.character, text)), bare)
  arguments$data[columns] <- lapply(text[columns], factor)
  as_text <- lapply(stats::setNames(nm = columns), function(x) call("as.character", as.name(x)))
  value <- function(code, data) {
    tryCatch(as.vector(suppressWarnings(eval(code, data, env))), error = function(error) NULL)
  }
  arguments[parts] <- mgcv_map_variables(arguments[parts], function(code) {
    meant <- if (is.call(code) && any(all.vars(code) %in% columns)) value(code, text)
    is_same <- is.null(meant) || identical(meant, value(code, arguments$data))
    if (is_same) code else do.call(substitute, list(code, as_text))
  })
  arguments
}

# bam codes a term that gives text, such as substr(code, 1, 1), by the levels in each chunk of rows.
mgcv_with_fixed_levels <- function(arguments, env) {
  complete <- stats::complete.cases(arguments$data)
  chunks <- (seq_len(sum(complete)) - 1L) %/% (arguments[["chunk.size"]] %||% 10000L)
  if (!any(chunks > 0L) || !isFALSE(arguments[["discrete"]] %||% FALSE)) {
    return(arguments$formula)
  }
  mgcv_map_variables(arguments$formula, function(code) {
    values <- suppressWarnings(try(eval(code, arguments$data, env), silent = TRUE))
    is_text <- is.character(values) && length(values) == length(complete)
    if (is_text && any(table(values[complete], chunks) == 0L)) call("factor", code) else code
  })
}

# mgcv looks up every name as a variable, also `helmert` in C(g, helmert) and `v` in function(v).
mgcv_stand_ins <- function(arguments, env) {
  named <- unlist(lapply(c(arguments$formula), all.vars))
  unknown <- Filter(function(name) !exists(name, env), setdiff(named, names(arguments$data)))
  lapply(stats::setNames(nm = unknown), function(name) identity)
}

# The names in a model's terms that stand for no data, such as `median` in FUN = median.
mgcv_settings <- function(fit) {
  model <- mgcv_smooth_part(fit)
  env <- fit_inputs(fit) %||% environment(model$formula)
  named <- setdiff(all.vars(model$pred.formula), names(model$var.summary))
  Filter(function(name) name %in% c("T", "F", "pi") || is.function(get0(name, env)), named)
}
