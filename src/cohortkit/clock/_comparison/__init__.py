"""Comparing stages on the user's data (`compare`), and the classic recipe's traps on simulated data (`study`)."""
