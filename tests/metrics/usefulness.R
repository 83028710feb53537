# Makes usefulness_cohorts.csv and usefulness_values.csv for test_usefulness.py. Run in this folder:
#   Rscript usefulness.R
# Frozen with survival 3.5-3.
suppressMessages({ library(survival); library(splines) })
set.seed(1)
horizon <- 6
thresholds <- c(0.2, 0.4, 0.6)
cohorts <- values <- NULL

for (name in c("untied", "tied", "weighted", "subjects", "competing", "competing tied")) {
  n <- 120
  x <- rnorm(n)
  first <- rexp(n, 0.12 * exp(0.7 * x))
  second <- if (startsWith(name, "competing")) rexp(n, 0.08) else Inf
  censoring <- runif(n, 0, 16)
  time <- pmin(first, second, censoring)
  d <- data.frame(
    name,
    time = if (endsWith(name, " tied") || name == "tied") ceiling(time) else round(time, 6),
    event = ifelse(time == censoring, 0, ifelse(time == first, 1, 2)),
    risk = round(1 - exp(-0.6 * exp(0.9 * x)), 6),
    weight = if (name == "weighted") sample(1:3, n, TRUE) else 1,
    subject = if (name == "subjects") sample(40, n, TRUE) else seq_len(n)
  )
  cohorts <- rbind(cohorts, d)

  # Fine and Gray's rows, which are the plain ones where nothing competes, cut at the horizon.
  d$z <- log(-log(1 - d$risk))
  d$status <- factor(d$event, 0:2)
  long <- finegray(Surv(time, status) ~ z + weight + subject, d, etype = "1")
  long <- long[long$fgstart < horizon, ]
  long$fgstatus[long$fgstop > horizon] <- 0
  long$w <- long$fgwt * long$weight

  line <- coxph(Surv(fgstart, fgstop, fgstatus) ~ z, long, weights = w, cluster = subject)
  expanded <- d[rep(seq_len(n), d$weight), ]
  # coxph takes weights as sampling weights. As frequencies they are copies, which are no ties of Efron's.
  if (name == "weighted") {
    line <- coxph(Surv(time, event == 1 & time <= horizon) ~ z, expanded, ties = "breslow", robust = TRUE)
  }
  knots <- unname(quantile(expanded$z, c(0.1, 0.5, 0.9), type = 1))
  spline <- coxph(
    Surv(fgstart, fgstop, fgstatus) ~ ns(z, knots = knots[2], Boundary.knots = knots[-2]), long, weights = w
  )
  observed <- 1 - c(summary(survfit(spline, expanded, se.fit = FALSE), times = horizon, extend = TRUE)$surv)
  distance <- abs(observed - expanded$risk)

  benefit <- sapply(thresholds, function(p) {
    treated <- expanded[expanded$risk > p, ]
    risk <- summary(survfit(Surv(time, status) ~ 1, treated), times = horizon, extend = TRUE)$pstate[2]
    nrow(treated) / nrow(expanded) * (risk - (1 - risk) * p / (1 - p))
  })
  values <- rbind(values, data.frame(
    name, slope = unname(coef(line)), slope_se = sqrt(vcov(line)[1]), ici = mean(distance),
    e50 = unname(quantile(distance, 0.5, type = 1)), e90 = unname(quantile(distance, 0.9, type = 1)),
    emax = max(distance), benefit_20 = benefit[1], benefit_40 = benefit[2], benefit_60 = benefit[3]
  ))
}
write.csv(cohorts, "usefulness_cohorts.csv", row.names = FALSE, quote = FALSE)
write.csv(values, "usefulness_values.csv", row.names = FALSE, quote = FALSE)
