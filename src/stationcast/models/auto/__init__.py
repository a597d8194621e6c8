"""The default model: a blend, with quantiles."""
