"""Pixels and words to vectors, and the scaling of those vectors."""
