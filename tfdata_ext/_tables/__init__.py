"""Files or memory as one table, and ArrowDataset."""
