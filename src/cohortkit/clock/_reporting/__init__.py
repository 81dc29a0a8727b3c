"""What users read: the table of subjects, warnings, figures, and the words of a report."""
