uniform_after <- function(seed, n) {
  set.seed(seed)
  runif(n)
}
set.seed(7)
task_seeds <- sample.int(.Machine$integer.max, 24)

emit(list(
  uniform = lapply(0:31, uniform_after, 300),
  tasks = vapply(task_seeds, uniform_after, 0, 1)
))
