"""Long runs that measure kerassurv beside its peers. Start them with `python -m benchmarks`."""
