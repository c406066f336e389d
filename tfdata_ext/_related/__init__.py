"""Lookup, History and Age: selectors of rows in other tables."""
