"""Nested cross-validation of a whole fit. Only `nested` needs TensorFlow."""
