"""Progression to cancer (cause 1) against death before it (cause 2), after a diagnosis of gammopathy."""

from sklearn.model_selection import train_test_split

import kerassurv as ks

X, X_test, y, y_test = train_test_split(*ks.datasets.load("mgus2"), test_size=0.3, random_state=0)
curves = ks.SurvivalNet().fit(X, y).predict(X_test)

observed = ks.marginal_curves(y_test)
for cause, name in enumerate(["Progression", "Death"], 1):
    predicted, seen = curves.risk(120, cause).mean(), observed.risk(120, cause)[0]
    print(f"{name} within ten years: {predicted:.1%} predicted, {seen:.1%} by Aalen-Johansen")
print(f"Progression within ten years if well at five: {curves.given(60).risk(120, cause=1).mean():.1%}\n")
print(ks.evaluate(y_test, curves, times=[120]).round(3).to_string(index=False))
