"""From raw columns to a model's inputs: adapt, saved columns and the Encoder."""
