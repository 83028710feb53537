"""From many rows a subject to rows for forecasting."""
