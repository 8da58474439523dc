"""File formats. Libraries read the bytes; these modules say what the arrays and cells are."""
