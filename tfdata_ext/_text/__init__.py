"""Lines of text, and vocabularies."""
