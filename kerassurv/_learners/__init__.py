"""What is trained on a cohort and its lessons."""
