# Whether a statement drew random numbers, and whether a seed had been set.

random_state <- function() {
  get0(".Random.seed", globalenv(), inherits = FALSE)
}

# Compiled code may make a first state without drawing from it, which leaves its position at 624.
has_drawn <- function() {
  now <- random_state()
  before <- paper$seed$before
  !is.null(now) && !identical(now, before) && !(is.null(before) && now[2L] == 624L)
}

# A package that seeds itself with an unseeded draw makes nothing repeatable.
note_seed <- function(frame, caller) {
  is_own <- identical(topenv(caller), globalenv())
  names <- all.names(eval(quote(substitute(seed)), frame))
  is_fixed <- !is.null(frame$seed) && !any(startsWith(names, "Sys.")) &&
    (paper$is_seeded || !any(names %in% c("sample", "sample.int", "runif")))
  paper$is_seeded <- is_fixed && (is_own || paper$is_seeded || !has_drawn())
  NULL
}

# A package may also have put the earlier state back.
settle_seed <- function() {
  if (identical(random_state(), paper$seed$before)) paper$is_seeded <- paper$seed$was_seeded
  paper$is_seeded
}

# Readers such as readr's draw names for their own use. That is all that a statement can have drawn
# if it does nothing but read, write and reshape data.
only_handles_data <- function(code, home) {
  readers <- c("readr", "vroom", "haven", "readxl", "openxlsx", "rio", "data.table")
  reshapers <- c(
    "base", "utils", "dplyr", "tidyr", "tibble", "tidyselect", "forcats", "stringr", "purrr",
    "magrittr", "lubridate", "janitor", "here", "glue", "rlang"
  )
  seen <- packages <- character()
  visit <- function(code, home) {
    names <- all.names(code)
    packages <<- c(packages, names[which(names %in% c("::", ":::")) + 1L])
    for (name in setdiff(names, c(seen, ""))) {
      seen <<- c(seen, name)
      fun <- get0(name, home, "function")
      owner <- if (typeof(fun) == "closure") topenv(environment(fun))
      if (identical(owner, globalenv())) {
        visit(body(fun), environment(fun))
      } else if (length(owner) && !name %in% all.vars(code)) {
        packages <<- c(packages, environmentName(owner))
      }
    }
  }
  visit(code, home)
  distributions <- paste0("r", c("norm", "unif", "binom", "pois", "exp", "gamma", "beta", "t"))
  may_draw <- any(grepl("sample|jitter|^(summary|eval|source)$", seen), distributions %in% seen)
  any(packages %in% readers) && all(packages %in% c(readers, reshapers)) && !may_draw
}
