"""Where a pipeline is in its data, and mixtures, which are built on that."""
