# The numbers that the authors could see, though they are in no variable and in no plain output.

start_shown <- function() {
  paper$unread <- list()
  tables <- list(
    pillar = c(print_tbl = "x"), knitr = c(kable = "x"), xtable = c(xtable = "x"),
    flextable = c(flextable = "data"), gt = c(gt = "data"), DT = c(datatable = "data"),
    gridExtra = c(tableGrob = "d"), graphics = c(barplot = "height")
  )
  watch_arguments(tables, "note_table")
  when_loaded("ggplot2", function(package) {
    # Other packages draw working tables of their own.
    prepend(package, "ggplot", "note_table", quote(
      if (identical(topenv(parent.frame()), globalenv())) data
    ))
  })
  labels <- list(
    graphics = c(text.default = "labels", mtext = "text", title = "main"),
    grid = c(drawDetails.text = "x")
  )
  watch_arguments(labels, "note_labels")
  registerS3method("text", "default", graphics::text.default, asNamespace("graphics"))
}

# `arguments` has, by package and function, the one that goes to the hook.
watch_arguments <- function(arguments, hook) {
  watch <- function(package) {
    for (name in names(arguments[[package]])) {
      given <- as.name(arguments[[package]][[name]])
      prepend(package, name, hook, bquote(if (!missing(.(given))) .(given)))
    }
  }
  for (package in names(arguments)) when_loaded(package, watch)
}

# It may be the end of a pipe, or come from a function or a loop.
note_table <- function(table) {
  current <- paper$current
  is_table <- is.data.frame(table) || is.numeric(table)
  if (is_table && !paper$is_rerun && !identical(current$shown, list(table))) {
    current$n_tables <- (current$n_tables %||% 0L) + 1L
    if (current$n_tables <= most_unkept()) harvest_numbers(table, "")
  }
  NULL
}

note_labels <- function(labels) {
  if (inherits(labels, "grob")) labels <- labels$label
  current <- paper$current
  if (!paper$is_rerun && length(labels) <= most_number_rows() && length(current$labels) < 2000L) {
    current$labels <- c(current$labels, attempt(telling_labels(labels)))
  }
  NULL
}

# Those with numbers, but for the ticks of an axis, and round numbers that may be such.
telling_labels <- function(labels) {
  texts <- vapply(if (is.call(labels)) list(labels) else as.list(labels), spelt_out, "")
  numbers <- as.numeric(gsub("[,%$]", "", texts[!is.na(texts)]))
  steps <- signif(c(diff(numbers)), 6L)
  are_ticks <- !anyNA(numbers) && length(numbers) > 2L &&
    (all(steps == steps[1L]) || all(signif(numbers, 1L) == numbers))
  texts <- texts[!are_ticks & !grepl("^-?[0-9,]*[05]%?$", texts, useBytes = TRUE)]
  grep("[0-9]", unname(texts), value = TRUE, useBytes = TRUE)
}

# A label in plotmath, such as italic(p) == 0.03, as it is read.
spelt_out <- function(label) {
  if (!is.call(label)) {
    return(as.character(label)[1L])
  }
  parts <- vapply(as.list(label)[-1L], spelt_out, "")
  signs <- c(`==` = " = ", `<` = " < ", `>` = " > ", `-` = "-", `^` = "^", `%*%` = " x ")
  sign <- signs[called_name(label)]
  if (is.na(sign)) sign <- " " else if (length(parts) == 1L) parts <- c("", parts)
  paste(parts, collapse = sign)
}

# A result that no later statement uses was made to be looked at in the console.
note_unread <- function(values, named) {
  unread <- paper$unread[!names(paper$unread) %in% named$uses]
  # One that has lost its name can no longer be used.
  if (length(unread)) names(unread)[names(unread) %in% named$defines] <- ""
  is_result <- function(value) {
    is.object(value) && typeof(value) %in% c("list", "S4") && !is.data.frame(value) &&
      length(s3_method("summary", classes_of(value))) && !is_drawing(value)
  }
  values <- Filter(is_result, values)
  new <- Map(list, value = values, name = names(values), step = rep(paper$step, length(values)))
  paper$unread <- utils::tail(c(unread, new), 2L * most_unkept())
}

# Once the script has ended, so that it cannot be disturbed.
harvest_unread <- function() {
  if (!length(paper$unread)) {
    return(NULL)
  }
  step <- paper$step
  device <- grDevices::dev.cur()
  # Some summaries draw.
  grDevices::pdf(NULL)
  on.exit({
    grDevices::dev.off()
    if (device > 1L) grDevices::dev.set(device)
    paper$step <- step
  })
  deadline <- now() + 10
  for (one in paper$unread) {
    paper$step <- one$step
    if (now() < deadline) harvest_numbers(attempt(summary_of(one$value, deadline)), one$name)
  }
  paper$unread <- list()
}

# It is NULL if it takes random numbers.
summary_of <- function(value, deadline) {
  before <- random_state()
  setTimeLimit(elapsed = deadline - now())
  on.exit(setTimeLimit())
  keeping_seed({
    printed_lines(shown <- summary(value))
    if (!has_drawn(before)) shown
  })
}
