"""From raw columns to a checked cohort."""
