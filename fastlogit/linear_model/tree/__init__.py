"""A tree of logistic regressions, for many labels."""
