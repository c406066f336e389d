"""What every feature builds on: checks, errors, the kernels, and the base of a source."""
