"""The learners as scikit-learn estimators: samples in rows, probes in columns, NaN for gaps."""
