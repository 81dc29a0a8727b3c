"""The optional stages of a clock. Each sees one training set, and within it only the samples of each fit."""
