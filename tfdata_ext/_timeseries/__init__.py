"""Series in a table, and their windows."""
