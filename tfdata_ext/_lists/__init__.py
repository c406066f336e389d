"""ListDataset: the rows of each key as one item."""
