"""Outcomes, the time grid, curves and soft counts: the mathematics that everything else shares."""
