"""The fourteen methods that the SAVH paper compares with, and `pca_rr`, a module each.

In their formulas rows are items: `X` is the centred pictures, `T` the centred text, `Y` the labels
and `L` the number of bits. `learn` runs at full matrix-product precision, so their code uses `@`.
"""
