# Makes the cohorts and the reference values for tests/estimator/test_visits.py. Run in this folder:
#   Rscript visits.R
# Frozen with R 4.2.2 and survival 3.5-3. `heart` is from that package (LGPL): Crowley and Hu, JASA 72:27-36, 1977.
suppressMessages(library(survival))
set.seed(3)
values <- function(case, term, coefficient, se) data.frame(case, term, coefficient, se, row.names = NULL)
of_cox <- function(case, fit) values(case, names(coef(fit)), coef(fit), sqrt(diag(vcov(fit))))

transplants <- with(heart, data.frame(
  id, start, stop, event, age = round(age, 3), year = round(year, 3), surgery, transplant = as.integer(transplant) - 1
))
write.csv(transplants, "heart.csv", row.names = FALSE, quote = FALSE)
heart_fit <- coxph(Surv(start, stop, event) ~ age + year + surgery + transplant, transplants, cluster = id)

visits <- read.csv("../../kerassurv/datasets/data/pbcseq.csv")
visits$bili <- log(visits$bili)
pbc_fit <- coxph(Surv(entry, time, event == 2) ~ age + edema + bili + albumin + protime, visits, cluster = subject)
first <- visits[!duplicated(visits$subject), 1:15]
first[c("time", "event")] <- visits[!duplicated(visits$subject, fromLast = TRUE), c("time", "event")]
baseline_fit <- coxph(Surv(time, event == 2) ~ age + edema + bili + albumin + protime, first)

# Weibull times, seen at four irregular visits. One event in five is known exactly.
n <- 600
cohort <- data.frame(a = round(rnorm(n), 2), b = rbinom(n, 1, 0.5))
true <- 3 * rweibull(n, 1.5) * exp(-(0.7 * cohort$a - 0.5 * cohort$b) / 1.5)
seen <- cbind(0, t(apply(matrix(sample(1:4, 4 * n, TRUE) / 2, n), 1, cumsum)))
passed <- rowSums(seen < true)
cohort$event <- as.integer(passed < 5)
cohort$last_free <- seen[cbind(1:n, passed)]
cohort$time <- seen[cbind(1:n, pmin(passed + 1, 5))]
in_windows <- with(cohort, Surv(last_free, ifelse(event == 1, time, NA), type = "interval2"))
turnbull <- summary(survfit(in_windows ~ 1), times = 1:5)
exact <- cohort$event == 1 & runif(n) < 0.2
cohort$exact_time <- ifelse(exact, round(true, 3), NA)
write.csv(cohort, "windows.csv", row.names = FALSE, quote = FALSE, na = "")

lower <- with(cohort, ifelse(exact, exact_time, ifelse(last_free == 0, NA, last_free)))
upper <- with(cohort, ifelse(exact, exact_time, ifelse(event == 1, time, NA)))
weibull <- survreg(Surv(lower, upper, type = "interval2") ~ a + b, cohort)
# As log hazard ratios, with standard errors by the delta method.
ratios <- -coef(weibull)[2:3] / weibull$scale
slopes <- cbind(0, -diag(2) / weibull$scale, -ratios)

write.csv(rbind(
  of_cox("heart", heart_fit), of_cox("pbcseq", pbc_fit), of_cox("baseline", baseline_fit),
  values("weibull", c("a", "b"), ratios, sqrt(diag(slopes %*% vcov(weibull) %*% t(slopes)))),
  values("turnbull", 1:5, turnbull$surv, turnbull$std.err)
), "visits_values.csv", row.names = FALSE, quote = FALSE)
