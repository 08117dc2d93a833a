lints <- lintr::lint_dir(".", exclusions = as.list(setdiff(list.files(), "r_scripts")))
print(lints)
cat("lintr:", length(lints), "lints\n")
quit(status = length(lints) > 0L)
