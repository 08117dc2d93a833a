# Input that mgcv would misread, or refuse without naming the column.

mgcv_smooth_specs <- function(formula, env) {
  unlist(recursive = FALSE, lapply(c(formula), function(formula) {
    mgcv::interpret.gam(eval(call("~", quote(y), formula[[length(formula)]]), env))$smooth.spec
  }))
}

mgcv_check_model <- function(arguments, smooths, env) {
  for (smooth in smooths) mgcv_check_smooth(smooth, arguments$data, env)
  mgcv_check_spreads(arguments$formula, arguments$data, env)
  variables <- unlist(lapply(smooths, `[[`, "term"))
  # mgcv ignores them without a word.
  for (name in setdiff(names(arguments[["knots"]]), variables)) {
    guard("knots names ", quoted(name), ", which is in no smooth of the formula.")
  }
}

# mgcv fits the model without these, at most with a warning.
mgcv_check_used <- function(arguments, fit) {
  model <- mgcv_smooth_part(fit)
  terms <- attr(model$pterms, "term.labels")
  for (name in setdiff(names(arguments[["paraPen"]]), terms)) {
    guard("para_pen names ", quoted(name), ", but the parametric terms are ", quoted(terms), ".")
  }
  if (identical(arguments[["method"]], "REML") && model$method == "PQL") {
    guard(
      "gamm cannot use REML with weights, an offset or a family other than the Gaussian. Leave ",
      "method out, or use gam with s(group, bs='re')."
    )
  }
  has_rho <- isTRUE(arguments[["rho"]] != 0)
  if (!has_rho && !is.null(arguments[["AR.start"]])) {
    guard("ar_start needs rho, the correlation of neighbouring errors.")
  }
  is_linear <- model$family$family == "gaussian" && model$family$link == "identity"
  if (has_rho && (model$method == "NCV" || (!is_linear && is.null(model$dinfo)))) {
    guard("rho needs a Gaussian model or discrete=True, and a method other than 'NCV'.")
  }
}

# These families take weights, and leave them out of their likelihood.
mgcv_check_weights <- function(model) {
  unweighted <- c(
    "cpois", "gammals", "gaulss", "gevlss", "gumbls", "multinom", "Multivariate normal", "shash",
    "twlss", "ziplss"
  )
  # gfam's name lists its members, as in "gfam{cpois,gaussian}".
  members <- strsplit(model$family$family[1L], "[{,}]")[[1L]]
  if (any(stats::model.weights(model$model) != 1)) {
    for (name in intersect(members, unweighted)) {
      guard(
        "mgcv's family ", quoted(name), " ignores weights. Leave them out or, if they count ",
        "identical rows, repeat each row that many times."
      )
    }
  }
}

# mgcv ignores values past the last that it needs, and all of them if there are too few.
mgcv_check_sp <- function(sp, fit) {
  most <- length(mgcv_smoothing_parameters(fit))
  if (length(sp) > most) {
    guard("sp has ", length(sp), " values, but the model takes ", most, " at most.")
  }
  if (length(sp) && length(fit$sp) > sum(sp < 0)) {
    guard("sp has ", length(sp), " values, but the model takes ", length(fit$sp), ".")
  }
}

mgcv_term_values <- function(terms, data, env) {
  lapply(stats::setNames(nm = terms), function(term) eval(str2lang(term), data, env))
}

mgcv_check_smooth <- function(smooth, data, env) {
  values <- mgcv_term_values(c(smooth$term, setdiff(smooth$by, "NA")), data, env)
  for (term in names(Filter(function(x) !is.numeric(x) && !is.factor(x), values))) {
    guard(
      quoted(term), " in ", smooth$label, " is of class ", class(values[[term]])[1L],
      ", but mgcv takes only numbers and categories there. Write as.numeric(", term,
      "), or give it as a categorical column."
    )
  }
  values <- values[smooth$term]
  is_factor <- vapply(values, is.factor, NA)
  basis <- sub(".smooth.spec", "", class(smooth)[1L], fixed = TRUE)
  if (any(is_factor) && basis %in% c("tp", "ts", "cr", "cs", "cc", "ps", "cp", "bs", "ds", "gp")) {
    guard(
      quoted(smooth$term[is_factor][1L]), " in ", smooth$label, " is text or categorical, which ",
      "this basis cannot smooth. Use it as a plain term, in by=, or with bs='re' or bs='fs'."
    )
  }
  # mgcv would fit numbered groups as one slope, or as a surface, without a word.
  n_numbered <- vapply(values[smooth$term %in% names(data)], mgcv_count_whole_numbers, 0L)
  is_numbered <- switch(basis,
    re = any(n_numbered > 2L),
    fs = ,
    sz = smooth$dim > 1L && any(n_numbered > 0L),
    FALSE
  )
  if (is_numbered && !any(is_factor)) {
    guard(
      smooth$label, " with bs='", basis, "' needs groups, but ", quoted(smooth$term),
      " holds numbers. Use .astype('category') on the column of groups.",
      if (basis == "re") " For one penalised slope, use a plain term and para_pen."
    )
  }
}

# How many groups the values could be the numbers of.
mgcv_count_whole_numbers <- function(x) {
  if (is.numeric(x) && all(x == round(x), na.rm = TRUE)) length(unique(x[!is.na(x)])) else 0L
}

mgcv_explain_error <- function(error, smooths, data, env) {
  if (grepl("weights must be like glm weights", conditionMessage(error))) {
    refuse("variance needs a Gaussian model without an offset. Subtract it from the outcome.")
  }
  if (!grepl("fewer unique covariate|insufficient unique values", conditionMessage(error))) {
    return()
  }
  margins <- unlist(lapply(smooths, function(one) one$margin %||% list(one)), recursive = FALSE)
  margins <- Filter(function(one) !inherits(one, c("re.smooth.spec", "mrf.smooth.spec")), margins)
  counts <- vapply(margins, function(margin) {
    values <- Filter(is.numeric, mgcv_term_values(margin$term, data, env))
    nrow(unique(stats::na.omit(as.data.frame(lapply(values, as.vector)))))
  }, 0L)
  # Without k, a thin plate smooth has about 10, 30 or 100 basis functions, by its dimension.
  sizes <- vapply(margins, function(one) if (one$bs.dim > 0) one$bs.dim else 3^(one$dim + 1), 0)
  worst <- which.min(counts / sizes)
  refuse(
    quoted(margins[[worst]]$term), " has only ", counts[worst], " distinct values, fewer than ",
    "its smooth's basis size. Set k lower, or use it as a plain term. mgcv says: ",
    conditionMessage(error)
  )
}
