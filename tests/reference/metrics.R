# Makes the cohorts and the reference values for tests/test_metrics.py. Run in this folder:
#   Rscript metrics.R
# Frozen with survival 3.5-3 and riskRegression 2022.11.28.
suppressMessages({ library(survival); library(riskRegression); library(prodlim) })
set.seed(1)
times <- c(2, 4, 7)
cohorts <- values <- NULL

for (name in c("untied", "tied", "competing")) {
  n <- 150
  x <- if (name == "untied") rnorm(n) else round(rnorm(n), 1)
  first <- rexp(n, 0.15 * exp(0.8 * x))
  second <- if (name == "competing") rexp(n, 0.08) else Inf
  censoring <- runif(n, 0, 14)
  time <- pmin(first, second, censoring)
  event <- ifelse(time == censoring, 0, ifelse(time == first, 1, 2))
  time <- if (name == "untied") round(time, 8) else ceiling(time)
  cohort <- data.frame(name, time, event, x = round(x, 8), weight = sample(1:3, n, TRUE))
  cohort$entry <- floor(runif(n) * cohort$time * 2) / 2
  cohorts <- rbind(cohorts, cohort)

  risk <- function(rate) outer(rate, times, function(r, t) r / (r + 0.1) * (1 - exp(-(r + 0.1) * t)))
  models <- list(model = risk(0.15 * exp(0.6 * cohort$x)))
  scored <- Score(models, Hist(time, event) ~ 1, cohort, times = times, cause = 1,
                  metrics = c("auc", "brier"), summary = "ipa", cens.model = "km")
  brier <- subset(scored$Brier$score, model == "model")
  add <- function(metric, time, value, se = NA) values <<- rbind(values, data.frame(name, metric, time, value, se))
  add("brier_score", times, brier$Brier, brier$se)
  add("ipa", times, brier$IPA)
  add("auc", times, scored$AUC$score$AUC, scored$AUC$score$se)
  marginal <- summary(survfit(Surv(time, factor(event, 0:2)) ~ 1, cohort), times)
  add("observed_to_expected", times, marginal$pstate[, 2] / colMeans(models$model))

  rank <- function(metric, time, formula, ...) {
    fit <- concordance(formula, cohort, reverse = TRUE, ...)
    add(metric, time, fit$concordance, sqrt(fit$var))
  }
  any_event <- Surv(time, event > 0) ~ x
  rank("concordance", NA, any_event)
  rank("concordance", 4, any_event, ymax = 4)
  rank("concordance_ipcw", 7, any_event, ymax = 7, timewt = "n/G2")
  rank("concordance_entry", NA, Surv(entry, time, event > 0) ~ x)
  add("concordance_weighted", NA, concordance(any_event, cohort, weights = weight, reverse = TRUE)$concordance)
}
write.csv(cohorts, "cohorts.csv", row.names = FALSE, quote = FALSE)
write.csv(values, "values.csv", row.names = FALSE, quote = FALSE, na = "")
