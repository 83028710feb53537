"""Borrow a published Cox equation for 150 GBSG patients, and validate the result on the others."""

import kerassurv as ks

X, y = ks.datasets.load("gbsg")
local = X.index.isin(X.sample(150, random_state=0).index)

# The file is in years and the cohort in days. Loading also checks the file's worked example.
equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
net = ks.SurvivalNet().fit(X[local], y[local], prior=equation)
print(net.prior_calibration_.round(2).to_string(index=False), end="\n\n")
print(net.borrowing_.round(4).to_string(index=False), end="\n\n")

alone = ks.SurvivalNet().fit(X[local], y[local])
models = {"borrowing": net.predict(X[~local]), "local alone": alone.predict(X[~local])}
print(ks.evaluate(y[~local], models, times=[1825]).round(3).to_string(index=False))
