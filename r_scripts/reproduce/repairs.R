# What is done for a script in place of its author's machine. None of it touches the analysis.

start_repairs <- function() {
  skipped <- function(kind, name) {
    force(kind)
    force(name)
    function(...) invisible(note_repair(kind, name, "() was skipped."))
  }
  for (name in c("install.packages", "update.packages", "remove.packages", "chooseCRANmirror")) {
    replace_function("utils", name, skipped("installing", name))
  }
  for (name in c("fix", "file.edit", "browseURL")) {
    replace_function("utils", name, skipped("screen", name))
  }
  replace_function("utils", "View", function(x, ...) {
    note_table(attempt(x))
    skipped("screen", "View")()
  })
  only_on_windows <- c(
    "windowsFonts", "windowsFont", "windows.options", "memory.limit", "memory.size", "bringToTop",
    "msgWindow", "writeClipboard", "shell.exec", "setWinProgressBar", "setWindowTitle", "winDialog"
  )
  for (name in only_on_windows) paper$stand_ins[[name]] <- skipped("screen", name)
  for (name in c("memory.limit", "memory.size")) {
    replace_function("utils", name, paper$stand_ins[[name]])
  }
  paper$stand_ins$winProgressBar <- function(...) {
    skipped("screen", "winProgressBar")()
    structure(list(kill = function() NULL), class = "txtProgressBar")
  }
  replace_function("grDevices", "savePlot", save_window)
  replace_function("grDevices", "quartz.save", function(file, type = "png", ...) {
    save_window(file, type)
  })
  for (name in c("windows", "win.graph")) paper$stand_ins[[name]] <- window_of(name)
  for (name in c("quartz", "x11", "X11")) replace_function("grDevices", name, window_of(name))
  paper$stand_ins$.instead_of <- instead_of
  installing <- c("install_github", "p_install", "checkpoint", "biocLite", "meta.groundhog")
  for (name in c(attaching_installers(), installing)) {
    paper$stand_ins[[name]] <- instead_of(name)
  }
  package <- quote(if (!missing(package)) if (character.only) package else substitute(package))
  prepend("base", "library", "skip_installer", package)
  for (name in c("library", "require")) {
    prepend("base", name, "note_wanted", package, quote(parent.frame()))
  }
  prepend("base", "source", "follow_source", quote(environment()), quote(parent.frame()))
  when_loaded("rstudioapi", answer_for_rstudio)
  replace_function("utils", "getSrcDirectory", in_scripts_folder(utils::getSrcDirectory))
  when_loaded("here", move_heres_root)
}

# Where no file marks the project, here() finds the top of the copy. The plan may know better.
move_heres_root <- function(package) {
  from_top <- getExportedValue(package, "here")
  replace_function(package, "here", function(...) {
    paths <- from_top(...)
    if (nzchar(paper$here_root) && identical(from_top(), paper$root)) {
      if (!identical(paper$noted_root, paper$here_root)) {
        note_repair("path", "here() started in ", quoted(paper$here_root), ", where its paths fit.")
        paper$noted_root <- paper$here_root
      }
      root <- file.path(paper$root, paper$here_root)
      is_moved <- is_within(paths, paper$root) & !startsWith(as.character(c(..., "")[1L]), root)
      paths[is_moved] <- paste0(root, substring(paths[is_moved], nchar(paper$root) + 1L))
    }
    paths
  })
}

attaching_installers <- function() {
  c("p_load", "p_load_gh", "p_load_current_gh", "shelf", "groundhog.library")
}

window_of <- function(name) {
  force(name)
  function(title, width = 7, height = 7, ...) {
    note_repair("screen", name, "() opened a page of the report.")
    if (!missing(title) && is.numeric(title)) {
      return(open_figure(title, if (missing(width)) 7 else width))
    }
    open_figure(width, height)
  }
}

# Windows adds the ending, and has kinds of picture that R elsewhere lacks.
save_window <- function(filename = "Rplot", type = "png", ...) {
  kind <- switch(type[1L], jpg = "jpeg", tif = "tiff", eps = , ps = "postscript", type[1L])
  is_known <- kind %in% c("png", "jpeg", "tiff", "bmp", "pdf", "postscript")
  if (!grepl("[.][[:alpha:]]{2,4}$", filename)) {
    filename <- paste0(filename, ".", if (is_known) type[1L] else "png")
  }
  note_repair("screen", "The window was saved as ", quoted(filename), ".")
  window <- grDevices::dev.cur()
  grDevices::dev.copy(getExportedValue("grDevices", if (is_known) kind else "png"), filename)
  grDevices::dev.off()
  invisible(grDevices::dev.set(window))
}

note_wanted <- function(package, caller) {
  name <- as.character(package)[1L]
  is_own <- !isNamespace(topenv(caller)) || identical(topenv(caller), .BaseNamespaceEnv)
  if (is_own && !name %in% c(NA, paper$installers, "devtools")) {
    paper$wanted <- union(paper$wanted, name)
  }
  NULL
}

skip_installer <- function(package) {
  name <- as.character(package)[1L]
  if (name %in% paper$installers || name %in% "devtools" && !nzchar(system.file(package = name))) {
    note_repair("installing", name, " was not loaded, since the packages are installed already.")
    list(TRUE)
  }
}

# For a function that installs packages, and may attach them.
instead_of <- function(name) {
  force(name)
  function(..., char = NULL, character.only = FALSE) { # nolint: object_name_linter. It is pacman's.
    if (!sub(".*:", "", name) %in% attaching_installers()) {
      return(invisible(note_repair("installing", name, "() was skipped.")))
    }
    note_repair("installing", name, "() attached its packages, and installed none.")
    given <- as.list(substitute(list(...)))[-1L]
    is_listed <- (names(given) %||% character(length(given))) %in% c("", "pkg")
    given <- given[is_listed]
    if (endsWith(name, "groundhog.library")) {
      # Its first argument is a name, or a vector of them. The day follows.
      first <- given[[if ("pkg" %in% names(given)) "pkg" else 1L]]
      value <- attempt(eval(first, parent.frame()))
      given <- list(if (is.character(value)) value else first)
    }
    if (character.only) given <- lapply(given, eval, parent.frame())
    packages <- sub("@.*", "", sub(".*/ ?", "", char %||% unlist(lapply(given, as.character))))
    is_attached <- suppressWarnings(vapply(packages, require, NA, character.only = TRUE))
    for (package in packages[!is_attached]) library(package, character.only = TRUE)
    invisible(is_attached)
  }
}

# Only text that no analysis depends on is changed: calls of installers, and the folder's own path.
repaired_code <- function(lines) {
  packages <- paste(paper$installers, collapse = "|")
  installing <- sprintf("\\b((?:%s):::?[\\w.]+|devtools::install\\w*)\\(", packages)
  outside_texts <- "(?:\"[^\"]*\"|'[^']*')(*SKIP)(*F)|"
  lines <- gsub(paste0(outside_texts, installing), ".instead_of('\\1')(", lines, perl = TRUE)
  own <- paste0("(?<=[\"'])\\Q", paper$original, "\\E(?=[/\"'])")
  if (any(grepl(own, lines, perl = TRUE))) {
    note_repair("path", "Paths into the paper's folder now lead into its copy.")
    lines <- gsub(own, gsub("([\\\\\"'])", "\\\\\\\\\\1", paper$root), lines, perl = TRUE)
  }
  lines
}

read_script <- function(path) {
  if (any(readBin(path, "raw", 100L) == 0L)) {
    stop(basename(path), " is not UTF-8 text. If it is UTF-16, save it as UTF-8.", call. = FALSE)
  }
  lines <- readLines(path, warn = FALSE, encoding = "UTF-8")
  if (!all(validUTF8(lines))) {
    note_repair("encoding", relative_path(path), " is not UTF-8, and was read as Windows-1252.")
    lines <- iconv(lines, "CP1252", "UTF-8", sub = "?")
  }
  sub("^\ufeff", "", lines)
}

# A script that another one sources is run by statement too, unless its errors are being caught.
follow_source <- function(frame, caller) {
  file <- if (!eval(quote(missing(file)), frame)) frame$file
  if (!is.character(file) || length(file) != 1L) {
    return(NULL)
  }
  if (grepl("(renv/activate|packrat/init)[.]R$|biocLite[.]R$", file)) {
    note_repair("installing", file, " was not run, since the packages are installed already.")
    return(list(NULL))
  }
  path <- frame$file <- repaired_path(file, "read")
  home <- if (isTRUE(frame$local)) caller else if (is.environment(frame$local)) frame$local
  calls <- vapply(sys.calls(), called_name, "")
  since_step <- calls[-seq_len(max(0L, which(calls == "withVisible")))]
  is_global <- is.null(home) || identical(home, globalenv())
  is_caught <- any(c("try", "tryCatch") %in% since_step)
  is_plain <- is_global && !is_caught && Sys.getpid() == paper$pid
  if (!file.exists(path) || !is_in_reach(path) || !is_plain) {
    return(NULL)
  }
  if (frame$chdir) {
    path <- normalizePath(path)
    folder <- setwd(dirname(path))
    on.exit(setwd(folder))
  }
  list(run_file(path, prints = isTRUE(frame$print.eval)))
}

# RStudio keeps the source of each function, by which a script can find its own folder.
in_scripts_folder <- function(folder_of) {
  force(folder_of)
  function(x, ...) {
    folder <- folder_of(x, ...)
    if (any(nzchar(folder)) || !identical(environment(x), globalenv())) {
      return(folder)
    }
    note_repair("rstudio", "getSrcDirectory() answered with the script's own folder.")
    dirname(paper$file)
  }
}

answer_for_rstudio <- function(package) {
  answers <- list(
    getActiveDocumentContext = function() list(path = paper$file),
    getSourceEditorContext = function() list(path = paper$file),
    documentPath = function() paper$file, getActiveProject = function() paper$root
  )
  Map(function(name, answer) {
    replace_function(package, name, function(...) {
      note_repair("rstudio", name, "() answered with the script's own place.")
      answer()
    })
  }, names(answers), answers)
}

# A function that nothing defines, and that just one installed package has, stands last on the
# search path. It masks nothing, and its package loads only if R comes to look there.
offer_unattached <- function(statements) {
  called <- unique(unlist(lapply(statements, function(one) one$named$calls)))
  unknown <- Filter(function(name) !exists(name, globalenv()), setdiff(called, paper$defined))
  if (length(unknown) && is.null(paper$owners)) paper$owners <- function_owners()
  lapply(intersect(unknown, names(paper$owners)), function(name) {
    makeActiveBinding(name, function() take_unattached(name), paper$stand_ins)
  })
}

# A package that could not be attached may have a function of this name too, so then none is taken.
take_unattached <- function(name) {
  # library() looks at every name that it might mask.
  is_library <- "checkConflicts" %in% vapply(sys.calls(), called_name, "")
  is_attached <- paste0("package:", paper$owners[[name]]) %in% search()
  if (!is_library && !is_attached && all(vapply(paper$wanted, isNamespaceLoaded, NA))) {
    note_repair("package", name, "() was taken from ", paper$owners[[name]], ", unattached.")
    rm(list = name, envir = paper$stand_ins)
    paper$stand_ins[[name]] <- getExportedValue(paper$owners[[name]], name)
  }
}

function_owners <- function() {
  namespaces <- installed_namespaces()
  own <- lapply(names(namespaces), function(folder) {
    info <- namespaces[[folder]]
    index <- file.path(folder, "R", paste0(basename(folder), ".rdx"))
    exported <- info$exports
    if (length(info$exportPatterns) && file.exists(index)) {
      variables <- names(readRDS(index)$variables)
      exported <- c(exported, unlist(lapply(info$exportPatterns, grep, variables, value = TRUE)))
    }
    # Passing another package's function on, as many do with %>%, does not make it one's own.
    passed_on <- unlist(lapply(Filter(is.list, info$imports), `[`, 2L))
    found <- setdiff(intersect(exported, paper$names), passed_on)
    stats::setNames(rep(basename(folder), length(found)), found)
  })
  owners <- unlist(own)
  as.list(owners[!names(owners) %in% names(owners)[duplicated(names(owners))]])
}
