# Makes weights_cohort.csv and weights_values.csv for test_weights.py. Run in this directory:
#   Rscript weights.R
suppressMessages(library(survival))
set.seed(1)
n <- 150
horizon <- 4
# Three risk groups and whole-number times, so that most events tie in both.
x <- sample(-1:1, n, TRUE)
event_time <- rexp(n, 0.25 * exp(0.8 * x))
censoring_time <- runif(n, 0, 12)
d <- data.frame(
  time = ceiling(pmin(event_time, censoring_time)), event = as.integer(event_time < censoring_time),
  risk = round(1 - exp(-exp(0.8 * x)), 6), weight = sample(1:6, n, TRUE)
)
write.csv(d, "weights_cohort.csv", row.names = FALSE, quote = FALSE)

d$z <- log(-log(1 - d$risk))
tables <- list(frequency = transform(d[rep(seq_len(n), d$weight), ], weight = 1), sampling = d)
values <- NULL
for (weight_type in names(tables)) {
  rows <- tables[[weight_type]]
  cox <- coxph(Surv(time, event == 1 & time <= horizon) ~ z, rows, weights = weight, robust = TRUE)
  ranking <- concordance(Surv(time, event) ~ z, rows, weights = weight, reverse = TRUE, ymax = horizon)
  curve <- survfit(Surv(time, event) ~ 1, rows, weights = weight, id = seq_len(nrow(rows)), robust = TRUE)
  observed <- summary(curve, times = horizon)
  values <- rbind(values, data.frame(
    weight_type, metric = c("cox_calibration_slope", "concordance", "observed_risk"),
    estimate = c(coef(cox), coef(ranking), 1 - observed$surv), se = c(sqrt(vcov(cox)), sqrt(ranking$var), observed$std.err)
  ))
}
write.csv(values, "weights_values.csv", row.names = FALSE, quote = FALSE)
