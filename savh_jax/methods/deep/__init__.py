"""Deep unsupervised cross-modal hashing: SGEH, and the methods that it is compared with."""
