# The parts that most models have, whatever their class.

# What a method gives, or NULL where the model's class has none that works.
attempt <- function(value) {
  tryCatch(
    withCallingHandlers(value,
      warning = function(warning) tryInvokeRestart("muffleWarning"),
      message = function(message) tryInvokeRestart("muffleMessage")
    ),
    error = function(error) NULL
  )
}

# A component or a slot, by its whole name.
part_of <- function(model, name) {
  own <- if (typeof(model) == "list") .subset2(model, name)
  own %||% if (isS4(model)) attr(model, name, TRUE)
}

# The S4 generic of that name, if the object's package made one, and otherwise R's own.
method_finder <- function(name, object) {
  generic <- if (isS4(object)) methods::getGeneric(name)
  generic %||% get(name, asNamespace("stats"))
}

# Packages such as VGAM have only S4 methods.
model_value <- function(name, model, ...) {
  attempt(getExportedValue("stats", name)(model, ...)) %||%
    if (isS4(model)) attempt(method_finder(name, model)(model, ...))
}

stored_call <- function(model) {
  part_of(model, "Call") %||% part_of(model, "call") %||% part_of(model, "CALL") %||%
    attr(model, "call", TRUE)
}

model_call <- function(model) {
  found <- recipe_of(model)$call %||% stored_call(model) %||% attempt(stats::getCall(model))
  # Such as ranger's, which is kept as it was typed.
  if (is.call(found) && sum(!nzchar(names(found) %||% character(length(found)))) > 2L) {
    found <- attempt(match.call(eval(found[[1L]], model_home(model)), found)) %||% found
  }
  if (is.call(found)) found
}

is_formula <- function(code) {
  is.call(code) && identical(code[[1L]], quote(`~`))
}

model_formula <- function(model) {
  if (inherits(model, "rma")) {
    return(model$formula.yi %||% model$formula.mods)
  }
  found <- attempt(stats::formula(model))
  if (is.list(found) && length(found)) found <- found[[1L]]
  # The class Formula has a length of its own.
  if (inherits(found, "formula") && is_formula(found)) {
    code <- `attributes<-`(found, NULL)
    # As in y ~ x | w ~ z, of instruments.
    if (length(code) == 3L && is_formula(left <- code[[2L]]) && length(left) == 3L) {
      code <- call("~", left[[2L]], call("+", left[[3L]], code[[3L]]))
    }
    `attributes<-`(code, list(class = "formula", .Environment = environment(found)))
  }
}

# Also those of further parts, such as `random`, as plain code.
model_formulas <- function(model) {
  within <- function(code) {
    if (is_formula(code)) {
      return(list(`attributes<-`(code, NULL)))
    }
    if (is.call(code) || is.list(code)) {
      do.call(c, lapply(Filter(is.recursive, unname(as.list(code))), within))
    }
  }
  arguments <- Filter(is.call, as.list(model_call(model))[-1L])
  named <- lapply(Filter(is.name, as.list(model_call(model))[-1L]), as.character)
  named <- Filter(nzchar, named[grepl("form|^random$|^fixed$", names(named))])
  held <- lapply(named, function(name) attempt(get0(name, model_home(model))))
  own <- model_formula(model)
  # A system has a formula for each equation.
  several <- if (is.list(held$formula)) Filter(is_formula, held$formula)
  # A name or a dot in the call may stand for something else by now.
  if (length(own) && !"." %in% all.vars(own)) held$formula <- NULL
  # nlme may have taken the groups from the data's own attributes.
  groups <- if (inherits(model, c("lme", "lmList"))) attempt(nlme::getGroupsFormula(model))
  if (is.null(stored_call(model)) && typeof(model) == "list") {
    several <- c(several, Filter(is_formula, unclass(model)))
  }
  found <- unique(within(c(list(own), arguments, several, Filter(is_formula, held))))
  is_named <- all(all.vars(groups) %in% unlist(lapply(found, all.vars)))
  c(found, if (!is_named) within(groups))
}

# The left side of the main formula, as code. Some classes have that only in their call.
model_outcome <- function(model) {
  formula <- model_formula(model) %||% Find(function(one) length(one) == 3L, model_formulas(model))
  if (length(formula) == 3L) formula[[2L]]
}

# The names and texts in a model's formulas and call, any of which may be a column's.
model_words <- function(model) {
  call <- model_call(model)
  named <- c(unlist(lapply(model_formulas(model), all.vars)), call_words(call))
  # Such as index = keys.
  given <- lapply(Filter(is.name, as.list(call)[-1L]), function(name) {
    value <- attempt(get0(as.character(name), model_home(model)))
    if (is.character(value) && length(value) < 10L) value
  })
  unique(c(named, unlist(given, use.names = FALSE), names(attr(stored_frame(model), "index"))))
}

call_words <- function(code) {
  if (is.character(code) || is.name(code)) {
    return(as.character(code))
  }
  if (is_formula(code)) {
    return(all.vars(code))
  }
  is_list <- is.call(code) && identical(code[[1L]], quote(list))
  if (is.call(code)) c(if (is_list) names(code), unlist(lapply(as.list(code)[-1L], call_words)))
}

# Where the names in a model's formulas and call are looked up.
model_home <- function(model) {
  attr(model, "rbridge_globals", TRUE) %||% fit_inputs(model) %||%
    environment(model_formula(model) %||% part_of(model, "terms") %||% emptyenv()) %||% globalenv()
}

# The expressions that a formula's operators join.
formula_items <- function(code) {
  joiners <- c("~", "+", "-", "*", "/", ":", "^", "|", "||", "(", "%in%")
  items <- list()
  # In a loop, since a formula of a thousand terms is nested as deeply.
  while (is.call(code) && is.name(code[[1L]]) && as.character(code[[1L]]) %in% joiners) {
    if (length(code) > 2L) items <- c(formula_items(code[[3L]]), items)
    code <- code[[2L]]
  }
  c(if (is.language(code)) list(code), items)
}

predictor_items <- function(model) {
  do.call(c, lapply(model_formulas(model), function(one) formula_items(one[[length(one)]])))
}

# The model frame, if the model holds one. model.frame() would read the data again.
stored_frame <- function(model) {
  for (name in c("model", "frame", "mf")) {
    frame <- part_of(model, name)
    if (is.data.frame(frame) && nrow(frame) && !is.null(attr(frame, "terms"))) {
      return(frame)
    }
  }
}

# Evaluating a term such as jitter(x) again must not move the random stream.
keeping_seed <- function(value) {
  if (exists(".Random.seed", globalenv())) {
    seed <- get(".Random.seed", globalenv())
    on.exit(assign(".Random.seed", seed, globalenv())) # nolint: object_name_linter.
  }
  value
}

# A text connection takes time with the square of the lines.
printed_lines <- function(printing) {
  output <- rawConnection(raw(), "w")
  depth <- sink.number()
  sink(output)
  on.exit({
    while (sink.number() > depth) sink()
    close(output)
  })
  force(printing)
  text <- iconv(rawToChar(rawConnectionValue(output)), "UTF-8", "UTF-8", sub = "?")
  strsplit(text, "\n", fixed = TRUE)[[1L]]
}

# For Model.r_summary.
model_summary_text <- function(model) {
  model <- in_reach(model)
  if (inherits(model, "gamm")) model <- model$gam
  paste(summary_lines(model, attr(model, "rbridge_summary_args", TRUE)), collapse = "\n")
}

# Some summaries print as they are made, and a class without one has only its print method.
summary_lines <- function(model, summary_args = NULL) {
  attr(model, "rbridge_recipe") <- attr(model, "rbridge_globals") <- NULL
  overview <- NULL
  lines <- attempt(printed_lines(overview <- model_overview(model, summary_args)))
  is_default <- inherits(overview, "summaryDefault") || is.null(overview) && !length(lines)
  shown <- if (is_default) model else overview
  if (!is_default && sum(nzchar(lines)) > 4L) {
    return(lines)
  }
  c(lines, shown_lines(shown))
}

shown_lines <- function(object) {
  attempt(printed_lines(if (isS4(object)) methods::show(object) else print(object)))
}

model_overview <- function(model, summary_args = NULL) {
  summarise <- method_finder("summary", model)
  summary_args <- by_r_names(as.list(summary_args), "summary", summarise, list(model))
  attaching_if_needed(model, function() do.call(summarise, c(quote(model), summary_args)))
}

# Some methods count on their package being attached. The worker detaches it again.
attaching_if_needed <- function(model, work) {
  withRestarts(
    withCallingHandlers(work(), error = function(error) {
      absent <- setdiff(packages_of(class(model)), .packages())
      if (length(absent)) invokeRestart("attach", absent)
    }),
    attach = function(absent) {
      for (name in absent) suppressPackageStartupMessages(library(name, character.only = TRUE))
      work()
    }
  )
}

# Methods such as polr's vcov evaluate the model's call again, and must find its variables.
in_reach <- function(fit) {
  recipe <- recipe_of(fit)
  if (is.null(recipe)) {
    for (scope in rev(script_scopes(model_home(fit)))) list2env(as.list(scope), globalenv())
    return(fit)
  }
  # Under names that no method has for a variable of its own, as many have `data`.
  names <- stats::setNames(paste0("fitted_", recipe$variables), recipe$variables)
  list2env(as.list(recipe$inputs), globalenv())
  list2env(stats::setNames(mget(recipe$variables, recipe$inputs), names), globalenv())
  with_call(fit, recipe, function(name) as.name(names[[as.character(name)]]))
}
