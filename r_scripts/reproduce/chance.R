# What can make two runs differ: draws without a seed, and the clock.

random_state <- function() {
  .GlobalEnv$.Random.seed
}

# Compiled code may make a first state without drawing from it, which leaves its position at 624.
has_drawn <- function(before) {
  state <- random_state()
  !is.null(state) && !identical(state, before) && !(is.null(before) && state[2L] == 624L)
}

# A package that seeds itself with an unseeded draw makes nothing repeatable.
note_seed <- function(frame, caller) {
  is_own <- identical(topenv(caller), globalenv())
  names <- all.names(eval(quote(substitute(seed)), frame))
  is_fixed <- !is.null(frame$seed) && !any(startsWith(names, "Sys.")) &&
    (paper$is_seeded || !any(names %in% c("sample", "sample.int", "runif")))
  paper$is_seeded <- is_fixed && (is_own || paper$is_seeded || !has_drawn(paper$current$seed))
  NULL
}

# Every part of the date changes, and whatever the paper's own code times takes far longer.
move_clock <- function() {
  shift <- as.double(as.difftime(400.3, units = "days"), "secs") + 61
  n_readings <- 0
  delay <- function(caller) {
    n_readings <<- n_readings + identical(topenv(caller), globalenv())
    n_readings * 7777.7
  }
  times <- proc.time
  timing <- system.time
  replace_function("base", "Sys.time", function() .POSIXct(now() + shift + delay(parent.frame())))
  replace_function("base", "date", function() format(Sys.time(), "%a %b %e %H:%M:%S %Y"))
  replace_function("base", "proc.time", function() times() + delay(parent.frame()))
  replace_function("base", "system.time", function(...) timing(...) + 7777.7)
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
