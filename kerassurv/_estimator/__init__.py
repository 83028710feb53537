"""`SurvivalNet`: wiring, and no mathematics."""
