"""savh-plus beside float search, Faiss and other methods, and its ablations."""
