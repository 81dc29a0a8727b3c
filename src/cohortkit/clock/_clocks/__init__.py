"""Finished models of age and of disease: what they keep, and how they judge a new sample."""
