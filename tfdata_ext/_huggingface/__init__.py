"""Hugging Face folders, features and images."""
