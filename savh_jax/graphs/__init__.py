"""Nearest neighbours, k-means, and graph Laplacians as operators."""
