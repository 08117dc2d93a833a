# The tables that a paper's statements make.

# A table of more cells than this is stored only as its script leaves it.
most_at_once <- function() 1e5

# A table that changes is stored again only now and then, so that this takes little of the time.
harvest_table <- function(value, name, home = NULL) {
  is_labelled <- is.matrix(value) && is.numeric(value) && length(colnames(value))
  if (!(is.data.frame(value) || is_labelled || inherits(value, "htest"))) {
    return(if (typeof(value) == "list" && nzchar(name)) harvest_inner_tables(value, name))
  }
  key <- paste0("table ", name)
  is_small <- prod(dim(value)) <= most_at_once()
  if (is_small && (!nzchar(name) || is.null(paper$stored[[key]]) || inherits(value, "htest"))) {
    if (exists(key, paper$waiting, inherits = FALSE)) rm(list = key, envir = paper$waiting)
    store_value("table", value, name)
  } else if (nzchar(name)) {
    if (is.null(paper$waiting[[key]])) journal("waiting", name = name, n_rows = nrow(value))
    held <- if (is_small) value
    paper$waiting[[key]] <- list(name = name, home = home, step = paper$step, value = held)
  }
  paper$stored[[key]] <- ""
}

# The small tables in a short list, and the analysis of variance in an object such as afex's.
harvest_inner_tables <- function(value, name) {
  kinds <- if (is.object(value)) "anova" else c("data.frame", "htest")
  is_small <- function(part) inherits(part, kinds) && prod(dim(part)) <= 1e4
  parts <- if (length(unclass(value)) <= 30L) unclass(value)
  labels <- part_labels(parts, name)
  for (i in which(vapply(parts, is_small, NA))) store_value("table", parts[[i]], labels[i])
}

# The code that reaches each part of a list, such as fits$a or fits[[2]].
part_labels <- function(parts, name) {
  labels <- names(parts) %||% character(length(parts))
  ifelse(nzchar(labels), paste0(name, "$", labels), sprintf("%s[[%d]]", name, seq_along(parts)))
}

harvest_waiting_tables <- function(most_cells = Inf) {
  step <- paper$step
  started <- now()
  on.exit(paper$step <- step)
  for (key in sort(names(paper$waiting))) {
    table <- paper$waiting[[key]]
    value <- table$value %||% get0(table$name, table$home, inherits = FALSE)
    if (prod(dim(value)) <= most_cells) {
      rm(list = key, envir = paper$waiting)
      paper$step <- table$step
      if (prod(dim(value)) > 5e6) {
        journal("table", name = table$name, why_not = "It has over 5,000,000 cells.")
      } else if (length(dim(value)) == 2L) {
        attempt(store_value("table", value, table$name))
      } else {
        journal("table", name = table$name, why_not = "It was gone when its script ended.")
      }
    }
  }
  paper$next_storing <- now() + 20 * (now() - started)
}

# Without list columns, classes of other packages, or text that is not UTF-8.
plain_table <- function(value) {
  if (inherits(value, "htest")) {
    limits <- stats::setNames(as.list(value$conf.int), if (length(value$conf.int)) c("low", "high"))
    parts <- c(value$estimate, value$statistic, value$parameter, p_value = value$p.value, limits)
    return(as_table(c(as.list(parts), method = value$method[1L])))
  }
  if (is.matrix(value)) value <- as_table(as.list(as_columns(unclass(value))), rownames(value))
  columns <- lapply(Filter(function(x) is.atomic(x) && NCOL(x) == 1L, unclass(value)), function(x) {
    if (is.factor(x)) {
      return(`levels<-`(factor(as.integer(x), seq_along(levels(x))), valid_text(levels(x))))
    }
    if (inherits(x, c("Date", "POSIXct", "integer64"))) as.character(x) else as.vector(unclass(x))
  })
  columns <- lapply(columns, function(x) if (is.character(x) || is.complex(x)) valid_text(x) else x)
  names(columns) <- make.unique(valid_text(names(columns)))
  rows <- if (.row_names_info(value) > 0L) make.unique(valid_text(attr(value, "row.names")))
  as_table(columns, rows)
}

valid_text <- function(text) {
  iconv(enc2utf8(as.character(text)), "UTF-8", "UTF-8", sub = "byte")
}
