# Formulas as survey needs them, and terms as the caller wrote them.

# svyglm and svycoxph refuse any name that all.vars() finds and the design lacks, such as `median`
# in FUN = median. all.vars() does not look inside (function() median)().
survey_hide_settings <- function(code, columns) {
  if (!is.language(code) || all(all.vars(code) %in% columns)) {
    return(code)
  }
  hide <- function(value) as.call(list(call("(", call("function", NULL, value, NULL))))
  if (is.name(code) || deparse1(code[[1L]]) %in% c("::", "$", "function")) {
    return(hide(code))
  }
  for (i in seq_along(code)[-1L]) {
    if (!all(all.vars(code[[i]]) %in% columns)) {
      # C() reads a short name such as `sum` without evaluating it.
      contrast <- paste0("contr.", deparse1(code[[i]]))
      is_short <- deparse1(code[[1L]]) %in% c("C", "stats::C") && exists(contrast)
      code[[i]] <- if (is_short) hide(contrast) else survey_hide_settings(code[[i]], columns)
    }
  }
  code
}

# Puts `values` in the place of one of the variables of `asked$formula`, as a column of
# `asked$data`. Its name is the variable's own text, with a mark for survey_as_written.
survey_replace_variable <- function(asked, variable, values) {
  name <- paste0("<fixed>", gsub("`", "'", deparse1(variable), fixed = TRUE))
  swap <- function(code) {
    if (identical(code, variable)) {
      return(as.name(name))
    }
    is_sum <- is.call(code) && deparse1(code[[1L]]) %in% c("~", "+", "-", "*", ":", "(")
    if (is_sum) as.call(c(code[[1L]], lapply(as.list(code)[-1L], swap))) else code
  }
  asked$data[[name]] <- values
  asked$formula <- swap(asked$formula)
  asked
}

# Undoes both of these in R's labels.
survey_as_written <- function(text) {
  text <- gsub('(?<=\\(function\\(\\) )"contr[.](\\w+)"', "\\1", text, perl = TRUE)
  text <- gsub("(?s)\\(function\\(\\) (.*?)\\)\\(\\)", "\\1", text, perl = TRUE)
  gsub("^<fixed>", "", gsub("`<fixed>([^`]*)`", "\\1", text))
}

survey_terms <- function(estimate) {
  distinct_terms(survey_as_written(names(estimate)))
}
