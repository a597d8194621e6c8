"""The anchor, and the predictors of a departure from it."""
