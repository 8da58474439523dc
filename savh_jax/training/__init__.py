"""The one network trainer, and its networks, batches and optimisers."""
