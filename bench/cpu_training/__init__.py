"""Training on CPUs, resident and spilling, beside TorchRec."""
