"""A gamma frailty with theta = 1, fitted twice: on the grid, and by the exact continuous-time likelihood."""

import keras

import kerassurv as ks

X, y, truth = ks.datasets.frailty(5_000, theta=1.0)

net = ks.SurvivalNet(family="gamma", hidden=()).fit(X, y)
print(f"On the grid: theta = {net.theta_:.2f}")
print(ks.explain.coefficients(net).round(2).to_string(index=False))
print("Frailty given each outcome:", ks.distributions.posterior_frailty(net, X[:3], y[:3]).mean().numpy().round(2))
print("Simulated event times:", ks.distribution(net.predict(X[:3])).sample(seed=0).numpy().round(2))

keras.utils.set_random_seed(0)
model = ks.models.nfm_pf(ks.models.mlp(3, hidden=()), ks.time_grid(y, 12), frailty="gamma")
model.compile(keras.optimizers.Adam(0.02), ks.losses.FrailtyLoss())
model.fit([X.to_numpy(), ks.models.observed_times(y)], y["event"], batch_size=250, epochs=25, verbose=0)
print(f"Exact: theta = {ks.distributions.frailty(model).variance():.2f}")
print(f"Mean error of survival at 1: {abs(ks.models.predict(model, X).survival(1) - truth.survival(1)).mean():.3f}")
