"""Stages compared on the user's data (`compare`), and the classic recipe's traps, simulated (`study`)."""
