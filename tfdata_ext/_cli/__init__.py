"""The commands of `python -m tfdata_ext`."""
