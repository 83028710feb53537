# Writes aft.json: survreg's fits to the gbsg cohort, and the risks that they give its first rows.
# Run it from the repository's root, with Rscript tests/reference/aft.R.
# Frozen with survival 3.5-3.
library(survival)

cohort <- read.csv("kerassurv/datasets/data/gbsg.csv")
rows <- cohort[1:6, ]
times <- c(30, 365, 1000, 1825, 2500)
listed <- function(values) paste0("[", paste(sprintf("%.15g", values), collapse = ", "), "]")

described <- function(name, fit, distribution, scales) {
  location <- predict(fit, rows, type = "lp")
  risks <- sapply(seq_along(location), function(i) listed(psurvreg(times, location[i], scales[i], distribution)))
  sprintf(
    '"%s": {\n"coefficients": %s,\n"scale": %s,\n"risks": [\n%s\n]}',
    name, listed(coef(fit)), listed(fit$scale), paste(risks, collapse = ",\n")
  )
}

formula <- Surv(time, event) ~ age + log(nodes) + hormon + I(size == ">50")
fits <- sapply(c("weibull", "exponential", "lognormal", "loglogistic"), function(distribution) {
  fit <- survreg(formula, cohort, dist = distribution)
  described(distribution, fit, distribution, rep(fit$scale, nrow(rows)))
})
by_menopause <- survreg(update(formula, . ~ . + strata(meno)), cohort)
fits <- c(fits, described("scale by meno", by_menopause, "weibull", by_menopause$scale[rows$meno + 1]))
writeLines(sprintf('{"times": %s,\n%s}', listed(times), paste(fits, collapse = ",\n")), "tests/reference/aft.json")
