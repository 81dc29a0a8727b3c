"""Held-out predictions, and what is measured from them."""
