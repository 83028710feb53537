"""Everything between a prior's curves and the choice of eta."""
