# Input that mgcv would misread, or refuse without naming the column.

# Returns the specifications of the smooths.
mgcv_check_model <- function(arguments, family, env) {
  formulas <- c(arguments$formula)
  data <- arguments$data
  check_response(formulas[[1L]], data, family, env)
  smooths <- unlist(recursive = FALSE, lapply(formulas, function(formula) {
    if (!is.call(formula) || formula[[1L]] != "~") {
      refuse("Each further formula needs a tilde, as in '~ s(x)'.")
    }
    mgcv::interpret.gam(eval(call("~", quote(y), formula[[length(formula)]]), env))$smooth.spec
  }))
  for (smooth in smooths) mgcv_check_smooth(smooth, data, env)
  variables <- unlist(lapply(smooths, `[[`, "term"))
  # mgcv ignores them without a word.
  for (name in setdiff(names(arguments[["knots"]]), variables)) {
    refuse("knots names ", quoted(name), ", which is in no smooth of the formula.")
  }
  smooths
}

# mgcv ignores values past the last that it needs, and all of them if there are too few.
mgcv_check_sp <- function(sp, fit) {
  most <- length(mgcv_smoothing_parameters(fit))
  if (length(sp) > most) {
    refuse("sp has ", length(sp), " values, but the model takes ", most, " at most.")
  }
  if (length(sp) && length(fit$sp) > sum(sp < 0)) {
    refuse("sp has ", length(sp), " values, but the model takes ", length(fit$sp), ".")
  }
}

mgcv_term_values <- function(terms, data, env) {
  lapply(stats::setNames(nm = terms), function(term) eval(str2lang(term), data, env))
}

mgcv_check_smooth <- function(smooth, data, env) {
  values <- mgcv_term_values(c(smooth$term, setdiff(smooth$by, "NA")), data, env)
  for (term in names(Filter(function(x) !is.numeric(x) && !is.factor(x), values))) {
    refuse(
      quoted(term), " in ", smooth$label, " is of class ", class(values[[term]])[1L],
      ", but mgcv takes only numbers and categories there. Write as.numeric(", term,
      "), or use .astype('category')."
    )
  }
  values <- values[smooth$term]
  is_factor <- vapply(values, is.factor, NA)
  basis <- sub(".smooth.spec", "", class(smooth)[1L], fixed = TRUE)
  if (any(is_factor) && basis %in% c("tp", "ts", "cr", "cs", "cc", "ps", "cp", "bs", "ds", "gp")) {
    refuse(
      quoted(smooth$term[is_factor][1L]), " in ", smooth$label, " is text or categorical, which ",
      "this basis cannot smooth. Use it as a plain term, in by=, or with bs='re' or bs='fs'."
    )
  }
  # mgcv would fit numbered groups as one slope, or as a surface, without a word.
  is_numbered <- basis == "re" && all(smooth$term %in% names(data)) &&
    any(vapply(values, mgcv_looks_like_groups, NA))
  if (!any(is_factor) && (is_numbered || basis %in% c("fs", "sz"))) {
    refuse(
      smooth$label, " with bs='", basis, "' needs groups, but ", quoted(smooth$term),
      " holds numbers. Use .astype('category') on the column of groups.",
      if (basis == "re") " For one penalised slope, write I() around the column."
    )
  }
}

mgcv_looks_like_groups <- function(x) {
  is.numeric(x) && is.null(dim(x)) && all(x == round(x), na.rm = TRUE) &&
    length(unique(x[!is.na(x)])) > 2L
}

mgcv_explain_error <- function(error, smooths, data, env) {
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
