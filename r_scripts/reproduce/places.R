# Paths from an author's machine, led to the one file of the copy that fits.

lead_path <- function(path, mode) {
  whole <- whole_path(path)
  if (is_within(whole, paper$original)) {
    return(paste0(paper$root, substring(whole, nchar(paper$original) + 1L)))
  }
  is_writing <- mode %in% c("write", "change", "make")
  if (is_usable(path, whole, mode, is_writing)) {
    return(path)
  }
  slashed <- gsub("\\\\+", "/", path)
  is_foreign <- grepl("^[A-Za-z]:|^//", slashed) || !is_within(whole_path(slashed), paper$root)
  if (is_foreign && length(earlier <- paper$moved[[whole]])) {
    return(earlier)
  }
  if (!is_writing) {
    found <- fitting_entry(slashed, mode %in% c("enter", "list"), is_foreign)
    if (is.null(found) && mode != "open") {
      # Some writers pass us by.
      paper$index <- NULL
      found <- fitting_entry(slashed, mode %in% c("enter", "list"), is_foreign)
    }
    stays <- if (mode == "enter") getwd()
    if (length(found) || length(stays) || mode != "open") {
      return(found %||% stays %||% path)
    }
  }
  if (!is_foreign) {
    spelled <- in_known_case(slashed)
    return(if (spelled == whole) path else spelled)
  }
  if (is.null(paper$reach) && dir.exists(dirname(whole)) && !grepl("^[A-Za-z]:|\\\\", path)) {
    return(path)
  }
  is_folder <- mode == "make" || endsWith(slashed, "/")
  paper$moved[[whole]] <- fitting_entry(slashed, is_folder, TRUE) %||% new_place(slashed)
}

# Whether the path can stay as it is.
is_usable <- function(path, whole, mode, is_writing) {
  if (is_within(whole, paper$root)) {
    return(file.exists(path))
  }
  # Packages keep their own files in hidden folders.
  home <- path.expand("~")
  if (is_within(whole, home) && grepl("/[.]", substring(whole, nchar(home) + 1L))) {
    return(TRUE)
  }
  is_closed <- mode == "enter" && grepl("^~/?$", path) || is_writing && length(paper$reach)
  !is_closed && file.exists(path) && is_in_reach(path)
}

# For output that has no counterpart. It must not land on another file of the same name.
new_place <- function(path) {
  folder <- paper$moved[[whole_path(dirname(path))]] %||% fitting_entry(dirname(path), TRUE, TRUE)
  here <- if (is_within(getwd(), paper$root)) getwd() else paper$root
  place <- file.path(folder %||% here, basename(path))
  if (is_in_copy(place)) file.path(here, basename(dirname(path)), basename(path)) else place
}

# The authors' outputs keep their places while they are held out.
is_in_copy <- function(paths) {
  held <- sprintf("%s%s", paper$held, substring(paths, nchar(paper$root) + 1L))
  file.exists(paths) | file.exists(held)
}

# By a name in lower case, the paths in the copy that end in it.
entries_named <- function(name) {
  if (is.null(paper$index)) {
    paths <- list.files(c(paper$root, paper$held), recursive = TRUE, include.dirs = TRUE)
    paths <- unique(paths[validUTF8(paths)])
    paper$index <- list2env(split(paths, sprintf("/%s", tolower(basename(paths)))))
  }
  found <- as.character(paper$index[[paste0("/", name)]])
  found[is_in_copy(file.path(paper$root, found))]
}

add_to_index <- function(path) {
  while (!path %in% c(".", "")) {
    name <- paste0("/", tolower(basename(path)))
    paper$index[[name]] <- union(paper$index[[name]], path)
    path <- dirname(path)
  }
}

# The path as the folders that exist spell it.
in_known_case <- function(path) {
  found <- NULL
  for (part in strsplit(substring(whole_path(path), nchar(paper$root) + 2L), "/")[[1L]]) {
    found <- paste(c(found, part), collapse = "/")
    like <- entries_named(tolower(part))
    like <- like[dirname(like) == dirname(found)]
    if (length(like) == 1L) found <- like
  }
  paste(c(paper$root, found), collapse = "/")
}

# Whether two paths, given from their ends, differ only by folders that say nothing of what a file
# is. data/ does not, but 2019/ and clean/ do.
paths_fit <- function(wanted, own, is_foreign) {
  n_alike <- n_in_common(wanted, own)
  is_neutral <- function(folders) {
    all(grepl("^(dat|data|datasets?|files|inputs?|csv|code|scripts?|r|src|analysis)$", folders))
  }
  more_wanted <- setdiff(wanted[-seq_len(n_alike)], tolower(basename(paper$root)))
  more_own <- own[-seq_len(n_alike)]
  if (!length(more_wanted) || !is_foreign) {
    return(n_alike == min(length(own), length(wanted)) && is_neutral(more_wanted))
  }
  # Above the project, another machine's folders may have any names.
  usual <- grepl("raw|^(result|output|table|figure)s?$", more_own)
  !is_stage(more_wanted[1L]) && is_neutral(more_own[!usual])
}

# Whether `wanted` is a whole path of the copy, folder and all, below folders that the paper lacks.
# Those were then the project's own place on the author's machine, of which it had only one.
is_under_former_name <- function(wanted, own) {
  above <- wanted[-seq_along(own)]
  is_telling <- grepl("[0-9]|raw", above) | is_stage(above)
  if (length(own) < 2L || n_in_common(wanted, own) < length(own) || any(is_telling)) {
    return(FALSE)
  }
  if (is.null(paper$former_name) && !any(lengths(lapply(above, entries_named)))) {
    paper$former_name <- above
  }
  identical(paper$former_name, above)
}

is_stage <- function(folders) {
  stage <- "^[0-9]+$|^(clean|process|derived|cache|pilot|old$|backup|(study|wave|exp).?[0-9])"
  grepl(stage, folders)
}

n_in_common <- function(wanted, own) {
  n <- min(length(own), length(wanted))
  sum(cumprod(own[seq_len(n)] == wanted[seq_len(n)]))
}

# The one file or folder that fits.
fitting_entry <- function(path, is_folder, is_foreign) {
  spelled <- if (!is_foreign) in_known_case(path)
  if (length(spelled) && is_in_copy(spelled)) {
    return(spelled)
  }
  backwards <- function(one) {
    parts <- strsplit(tolower(one), "/", fixed = TRUE)[[1L]]
    rev(parts[!parts %in% c("", ".", "..")])
  }
  wanted <- backwards(path)
  entries <- entries_named(wanted[1L])
  entries <- entries[dir.exists(file.path(paper$root, entries)) == is_folder]
  if (is_folder && wanted[1L] %in% tolower(basename(paper$root))) entries <- c(entries, "")
  shared <- vapply(lapply(entries, backwards), n_in_common, 0, wanted)
  best <- entries[shared == max(0, shared)]
  if (length(best) != 1L) {
    return(NULL)
  }
  own <- backwards(best)
  if (nzchar(best) && !paths_fit(wanted, own, is_foreign) && !is_under_former_name(wanted, own)) {
    return(NULL)
  }
  # 2019/data.csv and 2020/data.csv cannot both be the same file.
  earlier <- paper$led[[paste0("/", best)]] %||% wanted[2L]
  paper$led[[paste0("/", best)]] <- earlier
  if (is_folder || !isTRUE(earlier != wanted[2L])) sub("/$", "", file.path(paper$root, best))
}
