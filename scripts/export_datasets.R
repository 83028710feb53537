# Writes the shipped data sets from R's survival package. Run from the repository root:
#   Rscript scripts/export_datasets.R
library(survival)

write_set <- function(table, name) {
  path <- file.path("kerassurv", "datasets", "data", paste0(name, ".csv"))
  write.csv(table, path, row.names = FALSE, na = "", quote = FALSE)
}

# Recurrence or death, in days, as Royston and Altman (2013) define it for Rotterdam.
write_set(with(rotterdam, data.frame(
  age, meno, size, grade, nodes, pgr, er, hormon,
  time = ifelse(recur == 1, rtime, dtime), event = pmax(recur, death)
)), "rotterdam")

# Rotterdam records size in three classes and has no grade 1, so GBSG is coarsened to match.
write_set(with(gbsg, data.frame(
  age, meno, size = cut(size, c(0, 20, 50, Inf), levels(rotterdam$size)),
  grade = pmax(grade, 2), nodes, pgr, er, hormon, time = rfstime, event = status
)), "gbsg")

# `chapter` is the cause of death, so it is left out.
write_set(with(flchain, data.frame(
  age, sex, sample_year = sample.yr, kappa, lambda, flc_group = flc.grp, creatinine, mgus,
  time = futime, event = death
)), "flchain")

# Cause 1 is progression to a plasma cell malignancy; cause 2 is death before it.
write_set(with(mgus2, data.frame(
  age, sex, hgb, creat, mspike,
  time = ifelse(pstat == 1, ptime, futime), event = ifelse(pstat == 1, 1, 2 * death)
)), "mgus2")

# One start/stop row for each visit, which lasts until the next. Cause 1 is a liver transplant; cause 2 is death.
last <- !duplicated(pbcseq$id, fromLast = TRUE)
write_set(with(pbcseq, data.frame(
  trt, age = round(age, 2), sex, ascites, hepato, spiders, edema, bili, chol, albumin, alk_phos = alk.phos, ast,
  platelet, protime, stage,
  subject = id, entry = day, time = ifelse(last, futime, c(day[-1], 0)), event = ifelse(last, status, 0)
)), "pbcseq")
