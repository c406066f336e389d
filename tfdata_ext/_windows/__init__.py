"""Transformations of any dataset."""
