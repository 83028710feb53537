"""A Bayesian piecewise-exponential regression in NumPy: a second opinion, and the source of the intervals."""
