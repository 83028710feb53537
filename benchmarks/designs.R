# Fits Cox's model to each design's complete rows, for benchmarks/designs.py.
#   Rscript designs.R TABLES.csv VALUES.csv
suppressMessages(library(survival))
paths <- commandArgs(trailingOnly = TRUE)
tables <- read.csv(paths[1])
terms <- c("treated", "severity", "age")

fit_cause <- function(rows, cause) {
  fit <- suppressWarnings(coxph(
    Surv(entry, time, event == cause) ~ treated + severity + age + grade, rows,
    weights = weight, cluster = cluster, ties = "efron", model = TRUE
  ))
  variance <- diag(if (rows$robust[1]) fit$var else fit$naive.var)
  data.frame(design = rows$design[1], cause, column = terms, coefficient = coef(fit)[terms], se = sqrt(variance[1:3]))
}

fit_design <- function(rows) {
  rows <- rows[complete.cases(rows[terms]), ]
  if (rows$frequency[1]) rows <- transform(rows[rep(seq_len(nrow(rows)), rows$weight), ], weight = 1)
  # Levels with fewer than three rows are one level, as `min_frequency` makes them.
  subjects <- rows[!duplicated(rows[c("subject", "grade")]) | rows$frequency, ]
  rows$grade[table(subjects$grade)[rows$grade] < 3] <- "infrequent"
  do.call(rbind, lapply(seq_len(max(rows$event)), fit_cause, rows = rows))
}

write.csv(do.call(rbind, lapply(split(tables, tables$design), fit_design)), paths[2], row.names = FALSE, quote = FALSE)
