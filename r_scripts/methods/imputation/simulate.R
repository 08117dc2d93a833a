# Accelerometer minutes of people nested in PSUs, under NHANES's column names.

imputation_simulate_people <- function(n_psus, people_per_psu) {
  n <- n_psus * people_per_psu
  psu <- rep(seq_len(n_psus), each = people_per_psu)
  sex <- rep_len(1:2, n)
  months <- sample(240:719, n, replace = TRUE)
  height <- stats::rnorm(n, c(176, 162)[sex], 7)
  bmi <- exp(stats::rnorm(n, log(28), 0.18))
  data.frame(
    SEQN = seq_len(n),
    SDMVSTRA = (psu + 1L) %/% 2L,
    SDMVPSU = 2L - psu %% 2L,
    WTMEC2YR = round(exp(stats::rnorm(n, log(40000), 0.5)), 1),
    RIAGENDR = sex,
    RIDAGEYR = months %/% 12L,
    RIDAGEMN = months,
    RIDRETH1 = sample(1:5, n, replace = TRUE, prob = c(0.2, 0.1, 0.4, 0.2, 0.1)),
    BMXBMI = round(bmi, 2),
    BMXHT = round(height, 1),
    BMXWAIST = round(30 + 2.4 * bmi + stats::rnorm(n, 0, 5), 1),
    BMXLEG = round(0.235 * height + stats::rnorm(n, 0, 2), 1)
  )
}

# Counts are zero at night and come in bouts by day. `activity` is the person's log level.
imputation_simulate_counts <- function(activity, n_days) {
  n <- 1440L * n_days
  clock <- rep(0:1439, n_days)
  put_on <- rep(stats::rnorm(n_days, 420, 60), each = 1440L)
  worn_for <- rep(pmin(stats::rnorm(n_days, 840, 150), 1000), each = 1440L)
  drive <- as.numeric(stats::filter(stats::rnorm(n, 0, 0.6), 0.8, method = "recursive"))
  counts <- pmin(ceiling(exp(4.4 + activity + 1.6 * drive + stats::rnorm(n, 0, 0.4))), 12000)
  as.integer(counts * (clock >= put_on & clock < put_on + worn_for & drive > -0.3))
}

# Steps rise with counts and level off at a running cadence. `gait` is the person's log level.
imputation_simulate_steps <- function(counts, gait) {
  expected <- exp(gait) * 140 * counts^0.85 / (counts^0.85 + 3000^0.85)
  pmin(as.integer(stats::rnbinom(length(counts), mu = expected, size = 3 + expected / 4)), 200L)
}

imputation_simulate <- function(n_psus, people_per_psu, n_days, n_missing_psus) {
  people <- imputation_simulate_people(n_psus, people_per_psu)
  n <- nrow(people)
  psu <- rep(seq_len(n_psus), each = people_per_psu)
  activity <- stats::rnorm(n, -0.03 * (people$BMXBMI - 28) - 0.01 * (people$RIDAGEYR - 40), 0.4)
  gait <- stats::rnorm(n_psus, 0, 0.08)[psu] + stats::rnorm(n, -0.005 * (people$BMXHT - 169), 0.15)
  first_day <- sample(1:7, n, replace = TRUE)
  counts <- lapply(activity, imputation_simulate_counts, n_days = n_days)
  steps <- unlist(Map(imputation_simulate_steps, counts, gait))

  per_person <- 1440L * n_days
  elapsed <- rep(seq_len(per_person) - 1L, n)
  lost <- rep(psu %in% sample.int(n_psus, n_missing_psus), each = per_person)
  minutes <- data.frame(
    SEQN = rep(people$SEQN, each = per_person),
    PAXSTAT = 1L,
    PAXCAL = 1L,
    PAXDAY = (rep(first_day, each = per_person) - 1L + elapsed %/% 1440L) %% 7L + 1L,
    PAXN = elapsed + 1L,
    PAXHOUR = elapsed %% 1440L %/% 60L,
    PAXMINUT = elapsed %% 60L,
    PAXINTEN = unlist(counts),
    PAXSTEP = replace(steps, lost, NA),
    true_steps = steps
  )
  list(minutes = minutes, people = people)
}
