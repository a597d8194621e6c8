"""From files to a dataset, and the dataset on disk."""
