"""Folds, etas and repeats as one packed network."""
