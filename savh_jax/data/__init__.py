"""Data sets, splits, labels and the files that hold them."""
