# Makes the cohorts and the reference values for tests/learners/test_linear.py. Run in this folder:
#   Rscript linear.R
# Frozen with R 4.2.2 and survival 3.5-3.
suppressMessages(library(survival))
set.seed(2)
edges <- c(0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10)
n <- 300
cohort <- data.frame(
  age = round(rnorm(n, 60, 10), 1),
  treated = rbinom(n, 1, 0.4),
  stage = sample(c("a", "b", "c"), n, TRUE, c(0.5, 0.3, 0.2)),
  family = rep(1:(n / 3), each = 3),
  weight = sample(1:4, n, TRUE)
)
score <- with(cohort, 0.03 * (age - 60) - 0.6 * treated + 0.9 * (stage == "c") + rnorm(n / 3, 0, 0.6)[family])
ends <- rexp(n, 0.12 * exp(score))
censoring <- pmin(runif(n, 0, 20), 10)
cohort$time <- round(pmin(ends, censoring), 4)
cohort$event <- as.integer(ends < censoring)
# Entries are on edges, so that the cohort is a discrete-time one once its events are moved to edges too.
cohort$entry <- with(cohort, ifelse(time > 1 & runif(n) < 0.5, 1, 0))

# A row for each interval at risk, with each event at the end of its interval.
# One that is censored inside an interval counts for the part that it was seen.
by_interval <- function(rows) {
  rows$time <- with(rows, ifelse(event == 1, edges[findInterval(time, edges, left.open = TRUE) + 1], time))
  long <- survSplit(Surv(entry, time, event) ~ ., rows, cut = edges[-1], episode = "interval")
  transform(long, part = ifelse(event == 1, 1, (time - entry) / diff(edges)[interval]))
}

# The sandwich, with the scores summed within each cluster.
robust <- function(fit, cluster) {
  scores <- rowsum(model.matrix(fit) * residuals(fit, "working") * weights(fit, "working"), cluster)
  vcov(fit) %*% crossprod(scores) %*% vcov(fit)
}

values <- NULL
terms <- c("age", "treated", "stageb", "stagec")
add <- function(design, model, fit, covariance) {
  found <- data.frame(design, model, term = terms, coefficient = coef(fit)[terms], se = sqrt(diag(covariance))[terms])
  values <<- rbind(values, found)
}
for (design in c("plain", "entry", "weights", "subjects")) {
  rows <- cohort
  if (design != "entry") rows$entry <- 0
  if (design != "weights") rows$weight <- 1
  rows$cluster <- if (design == "subjects") rows$family else seq_len(n)
  sandwich <- design %in% c("weights", "subjects")
  long <- by_interval(rows)
  for (link in c("cloglog", "logit", "log")) {
    fit <- suppressWarnings(glm(event ~ 0 + factor(interval) + age + treated + stage, binomial(link), long,
                                weights = part * weight, start = c(rep(-3, 10), 0, 0, 0, 0),
                                control = list(epsilon = 1e-14, maxit = 200)))
    add(design, link, fit, if (sandwich) robust(fit, long$cluster) else vcov(fit))
  }
  cox <- coxph(Surv(entry, time, event) ~ age + treated + stage, rows, weights = weight, cluster = cluster)
  add(design, "coxph", cox, `dimnames<-`(if (sandwich) cox$var else cox$naive.var, list(terms, terms)))
}
# One subject's cumulative hazard at the edges, with tied times, and its model-based standard error.
tied <- coxph(Surv(entry, ceiling(time * 4) / 4, event) ~ age + treated + stage, cohort)
curve <- summary(survfit(tied, data.frame(age = 75, treated = 1, stage = "c")), times = edges[-1])
write.csv(data.frame(time = curve$time, cumhaz = curve$cumhaz, se = curve$std.chaz), "linear_survfit.csv", row.names = FALSE)
write.csv(cohort, "linear_cohort.csv", row.names = FALSE, quote = FALSE)
write.csv(values, "linear_values.csv", row.names = FALSE, quote = FALSE)
