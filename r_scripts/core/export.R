# A fitted model's recipe as a script that needs nothing but R.

# Returns the script's text and its data files, as serialised objects by variable name.
export_recipe <- function(model, seed, notes) {
  recipe <- recipe_of(model)
  if (is.null(recipe)) {
    refuse("This model was fitted by an R script, not by rbridge, so there is nothing to export.")
  }
  reading <- lapply(recipe$variables, function(name) {
    call("<-", as.name(name), call("readRDS", paste0(name, ".rds")))
  })
  steps <- c(recipe$steps, call("<-", quote(fit), recipe$call))
  script <- c(
    paste("#", notes),
    sprintf("library(%s)", setdiff(recipe$libraries, "stats")),
    "",
    unlist(lapply(reading, code_lines)),
    "",
    if (!is.null(seed)) sprintf("set.seed(%d)", seed),
    trimws(unlist(lapply(steps, code_lines)), "right"),
    code_lines(recipe$show)
  )
  # readRDS reads what keep() serialises.
  files <- lapply(mget(recipe$variables, recipe$inputs), keep)
  list(script = paste0(script, "\n", collapse = ""), files = files)
}
