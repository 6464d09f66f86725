"""Next-item models and histories, beside RecTools, FAISS and PyTorch."""
