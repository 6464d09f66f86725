"""Training on one GPU, beside PyTorch."""
