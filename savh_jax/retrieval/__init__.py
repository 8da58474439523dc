"""Exact Hamming search, and the scores of a ranking."""
