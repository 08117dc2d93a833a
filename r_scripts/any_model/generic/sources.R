# Where a model may keep its table of coefficients. Each source gives a matrix or frame for each
# part of the model, or NULL.

# By what R's packages head them. Where several fit, the last is the robust one.
heading_pattern <- function(kind) {
  c(
    estimate = "((estimates?|value|coeff?s?|coeff?icients?|est|estim)\\.?|post\\.mean)",
    std_error = paste0(
      "((naive|robust|cluster|model|boot|asymptotic|cond\\.?)[ ._])?",
      "(st(an)?d?(ard)?[. _]*err(or)?s?\\.?|se\\(coef\\)|s\\.?e\\.?)"
    ),
    statistic = "(robust )?([zt]([ .-]?(val|value|ratio|stat|score))?|wald( z)?|statistic)",
    p_value = "(pr? ?\\(.*|p([ ._-]?val(ue)?)?|pmcmc)", df = "df",
    conf_low = "(conf.low|l-95% ci)", conf_high = "(conf.high|u-95% ci)"
  )[[kind]]
}

# The same few headings come with every fit, and a pattern takes long to compile.
columns_like <- function(table, kind) {
  scripts <- environment(columns_like)
  if (is.null(scripts$headings)) scripts$headings <- new.env()
  headings <- if (is.data.frame(table)) names(table) else colnames(table)
  find <- function() {
    grep(paste0("^ *", heading_pattern(kind), " *$"), headings, ignore.case = TRUE, perl = TRUE)
  }
  key <- paste(c(kind, headings), collapse = "\t")
  if (nchar(key, "bytes") > 200L) {
    return(find())
  }
  scripts$headings[[key]] <- scripts$headings[[key]] %||% find()
}

column_like <- function(table, kind) {
  found <- columns_like(table, kind)
  if (length(found)) suppressWarnings(as.double(unlist(table[, max(found), drop = TRUE])))
}

is_table <- function(table) {
  is_headed <- length(dim(table)) == 2L && nrow(table) && length(colnames(table))
  is_headed && length(columns_like(table, "estimate"))
}

has_errors <- function(table) {
  is_table(table) && length(c(columns_like(table, "std_error"), columns_like(table, "conf_low")))
}

# The first three columns, from the left, of which one divided by the next gives the third in every
# row: an estimate, its error and their test, however they are headed. Rounding may have moved each
# number by its `slack`.
ratio_columns <- function(numbers, slack = 1e-9 * abs(numbers)) {
  if (!ncol(numbers) %in% 3:12) {
    return(NULL)
  }
  holds <- function(at) {
    x <- numbers[, at, drop = FALSE]
    off <- slack[, at, drop = FALSE]
    allowed <- off[, 1L] + off[, 2L] * abs(x[, 3L]) + off[, 3L] * x[, 2L]
    is_met <- x[, 2L] >= 0 & abs(x[, 1L] - x[, 2L] * x[, 3L]) <= allowed
    # Counts, ones and zeros meet this by chance.
    is_telling <- rowSums(x %% 1 != 0) == 3L & allowed < 0.05 * abs(x[, 1L])
    all(is_met, na.rm = TRUE) && any(is_met & is_telling, na.rm = TRUE)
  }
  Find(holds, utils::combn(ncol(numbers), 3L, simplify = FALSE))
}

# A table that has only one of the usual two headings gets the other from its arithmetic.
with_usual_headings <- function(table) {
  kinds <- c("estimate", "std_error")
  is_headed <- function(kind) length(columns_like(table, kind)) > 0L
  # Some have a column for each coefficient.
  if (is.matrix(table) && nrow(table) < 10L && has_errors(t(table))) {
    return(t(table))
  }
  is_doubtful <- length(colnames(table)) > 2L && nrow(table) %in% 1:500 &&
    sum(vapply(kinds, is_headed, NA)) == 1L
  numbers <- if (is_doubtful) attempt(data.matrix(table))
  at <- if (is.numeric(numbers)) ratio_columns(unclass(numbers))
  usual <- if (length(at)) lapply(kinds, columns_like, table = table)
  if (length(at) && (at[1L] %in% usual[[1L]] || at[2L] %in% usual[[2L]])) {
    colnames(table)[at[1:2]] <- c("estimate", "se")
  }
  table
}

# Every table with standard errors in a summary, by the name of its place.
tables_in <- function(value, name = "", depth = 3L) {
  if (length(dim(value)) == 3L && any(grepl("^Std", dimnames(value)[[2L]]))) {
    layers <- stats::setNames(seq_len(dim(value)[3L]), dimnames(value)[[3L]])
    return(lapply(layers, function(i) array(value[, , i], dim(value)[1:2], dimnames(value)[1:2])))
  }
  if (length(dim(value)) == 2L) {
    is_found <- has_errors(value) || has_errors(value <- with_usual_headings(value))
    return(if (is_found) stats::setNames(list(with_labels(value)), name))
  }
  may_hold <- function(part) is.list(part) || length(attr(part, "dimnames")) || isS4(part)
  parts <- Filter(may_hold, parts_in(value))
  if (!depth || !length(parts) || length(parts) > 200L) {
    return(NULL)
  }
  labels <- names(parts) %||% as.character(seq_along(parts))
  if (depth < 3L) labels[grepl("^coef", labels)] <- name
  do.call(c, unname(Map(tables_in, parts, labels, depth - 1L)))
}

# The entries of a list, the slots of an S4 object, or the fields of a reference class.
parts_in <- function(value) {
  if (inherits(value, "envRefClass")) {
    fields <- names(methods::getClass(class(value))@fieldClasses)
    return(attempt(mget(fields, as.environment(value))))
  }
  c(if (typeof(value) == "list") unclass(value), if (isS4(value)) attributes(value))
}

# A frame may have its labels in columns, as lavaan's `lhs`, `op` and `rhs`.
with_labels <- function(table) {
  if (!is.data.frame(table) || .row_names_info(table) > 0L) {
    return(table)
  }
  texts <- Filter(function(one) is_categorical(one) && all(nzchar(paste(one))), as.list(table))
  numbers <- do.call(cbind, lapply(Filter(is.numeric, as.list(table)), as.double))
  labels <- do.call(paste, c(unname(texts), sep = "_"))
  if (all(c("lhs", "op", "rhs") %in% names(table))) {
    number <- table[["group"]]
    group <- if (is.numeric(number)) ifelse(number > 1, paste0(".g", number), "")
    labels <- paste0(table$lhs, table$op, table$rhs, group)
  }
  `rownames<-`(numbers, if (length(labels)) labels)
}

# The main table of a summary.
summary_parts <- function(overview) {
  places <- c("coefficients", "coeftable", "tTable", "coef", "table", "p.table", "solutions")
  found <- if (is.list(overview)) unclass(overview)[intersect(places, names(overview))]
  if (inherits(overview, "summary.rqs")) {
    taus <- paste0("tau=", vapply(overview, `[[`, 0, "tau"))
    found <- list(stats::setNames(lapply(overview, `[[`, "coefficients"), taus))
  }
  own <- list(if (has_errors(overview)) overview, model_value("coef", overview))
  # Failing those, whichever of its entries have standard errors.
  first_parts(c(own, found), overview) %||%
    first_parts(list(tables_in(overview, depth = 1L), tables_in(overview)), overview)
}

first_parts <- function(entries, overview) {
  for (entry in entries) {
    if (length(dim(entry)) == 2L && !has_errors(entry)) entry <- with_usual_headings(entry)
    if (is_table(entry)) entry <- list(fixed = with_aliased(entry, attempt(overview$aliased)))
    parts <- Filter(is_table, if (is.list(entry)) entry)
    if (length(parts)) {
      return(if (length(parts) > 1L) parts else list(fixed = parts[[1L]]))
    }
  }
}

# summary() leaves out a term that it cannot estimate. As in the wrappers, it is a row of NA.
with_aliased <- function(table, is_aliased) {
  if (!is.logical(is_aliased) || !any(is_aliased) || sum(!is_aliased) != nrow(table)) {
    return(table)
  }
  at <- match(seq_along(is_aliased), which(!is_aliased))
  `rownames<-`(table[at, , drop = FALSE], names(is_aliased))
}

# The tidy method of the model's own package, as flexsurv has.
own_tidy_parts <- function(fit) {
  package <- packages_of(class(fit)[1L])
  name <- paste0("tidy.", class(fit)[1L])
  tidy <- if (length(package)) get0(name, asNamespace(package), inherits = FALSE)
  if (length(tidy)) tidy_parts(attempt(tidy(fit, conf.int = TRUE)))
}

broom_parts <- function(fit) {
  tidy_parts(object_tidy(fit, quietly = TRUE))
}

tidy_parts <- function(tidy) {
  if (!all(c("term", "estimate") %in% names(tidy))) {
    return(NULL)
  }
  keys <- intersect(c("effect", "component", "group", "response", "y.level"), names(tidy))
  part <- if (length(keys)) do.call(paste, c(tidy[keys], sep = "_")) else "fixed"
  part <- sub("(_NA)+$", "", part)
  numbers <- `rownames<-`(as.matrix(Filter(is.numeric, as.data.frame(tidy))), tidy$term)
  split.data.frame(numbers, factor(part, unique(part)))
}

# With all their digits, where the method would round them.
model_coefficients <- function(fit) {
  method <- s3_method("coef", classes_of(fit))
  found <- NULL
  if ("digits" %in% formal_names(method)) {
    printed_lines(found <- model_value("coef", fit, digits = 22L))
  }
  found %||% model_value("coef", fit)
}

# From coef and vcov. multinom has a row of coefficients for each part, and mlm a column.
plain_parts <- function(fit) {
  estimate <- model_coefficients(fit)
  if (has_errors(estimate)) {
    return(list(fixed = estimate))
  }
  if (is.data.frame(estimate)) estimate <- as.matrix(estimate)
  # Without the class's own code, R's default may give something else than its coefficients.
  is_known <- function() length(c(packages_of(class(fit), TRUE), s3_method("coef", class(fit))))
  if (!length(estimate) || !is_known()) {
    return(NULL)
  }
  if (is.list(estimate) && !is.data.frame(estimate) && !is.null(names(estimate))) {
    vectors <- Filter(function(one) is.numeric(one) && length(one), unclass(estimate))
    return(if (length(vectors)) lapply(vectors, function(one) cbind(estimate = c(one))))
  }
  if (length(dim(estimate)) > 2L) estimate <- drop(estimate)
  if (!is.numeric(estimate) || length(dim(estimate)) > 2L) {
    return(NULL)
  }
  variance <- attempt(diag(full_covariance(fit)))
  if (inherits(fit, "multinom") && is.matrix(estimate)) estimate <- t(estimate)
  estimate <- as.matrix(unclass(estimate))
  if (length(variance) != length(estimate)) {
    variance <- c(variance, none = NA_real_)[rownames(estimate) %||% "none"]
  } else if (ncol(estimate) == 1L && !anyDuplicated(names(variance)) && length(names(variance))) {
    if (setequal(names(variance), rownames(estimate))) variance <- variance[rownames(estimate)]
  }
  errors <- suppressWarnings(sqrt(rep_len(variance, length(estimate))))
  table <- cbind(estimate = c(estimate), se = errors)
  rownames(table) <- rep(rownames(estimate) %||% seq_len(nrow(estimate)), ncol(estimate))
  table <- cbind(table, unlisted_tests(fit, table[, 1L] / table[, 2L]))
  part <- colnames(estimate) %||% if (ncol(estimate) > 1L) seq_len(ncol(estimate)) else "fixed"
  part <- rep(make.unique(as.character(part)), each = nrow(estimate))
  split.data.frame(table, factor(part, unique(part)))
}

# These packages put their tests in a table only as they print. logistf's are no Wald tests.
unlisted_tests <- function(fit, z) {
  if (inherits(fit, "logistf")) {
    limits <- if (fit$alpha == 0.05) cbind(conf.low = fit$ci.lower, conf.high = fit$ci.upper)
    return(cbind(p = fit$prob, limits))
  }
  df <- if (inherits(fit, "ols")) fit$df.residual else Inf
  is_known <- inherits(fit, c("ols", "lrm", "orm", "cph", "psm", "Glm"))
  if (is_known) cbind(z = z, p = 2 * stats::pt(-abs(z), df))
}

# Results that are no table in R, and that no method of R's makes one of.
listed_parts <- function(fit) {
  table <- if (inherits(fit, "coeftest")) {
    unclass(fit)
  } else if (inherits(fit, "geeglm")) {
    # Its other tables are among the variance components.
    summary(fit)$coefficients
  } else if (inherits(fit, "meta")) {
    # Before meta 5.0, the common effect was called fixed.
    kinds <- c(if (is.null(fit[["TE.common"]])) "fixed" else "common", "random")
    prefixes <- c(estimate = "TE", se = "seTE", statistic = "zval", p = "pval")
    limits <- c(conf.low = "lower", conf.high = "upper")
    if (isTRUE(fit[["level.ma"]] == 0.95)) prefixes <- c(prefixes, limits)
    t(vapply(stats::setNames(nm = kinds), function(kind) {
      vapply(prefixes, function(one) c(fit[[paste(one, kind, sep = ".")]], NA)[[1L]], 0)
    }, numeric(length(prefixes))))
  } else if (inherits(fit, "tmle")) {
    effects <- Filter(function(one) is.list(one) && length(one[["psi"]]), fit$estimates)
    rows <- lapply(effects, function(one) {
      is_log <- !is.null(one[["log.psi"]])
      limits <- if (all(fit$estimates$alpha.sig == 0.05)) one$CI
      limits <- if (is.null(limits)) c(NA, NA) else if (is_log) log(limits) else limits
      error <- sqrt(one[["var.log.psi"]] %||% one[["var.psi"]] %||% NA)
      c(one[["log.psi"]] %||% one[["psi"]], error, one[["pvalue"]] %||% NA, limits)
    })
    is_log <- vapply(effects, function(one) !is.null(one[["log.psi"]]), NA)
    labels <- ifelse(is_log, paste0("log(", names(effects), ")"), names(effects))
    headings <- c("estimate", "se", "p", "conf.low", "conf.high")
    matrix(unlist(rows), length(rows), byrow = TRUE, dimnames = list(labels, headings))
  } else if (inherits(fit, "afex_aov")) {
    tests <- fit$anova_table
    `rownames<-`(cbind(estimate = NA, statistic = tests$F, p = tests[["Pr(>F)"]]), rownames(tests))
  }
  if (length(table)) list(fixed = table)
}
