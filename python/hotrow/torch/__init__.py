"""hotrow's tables for a PyTorch model of your own."""

from hotrow.torch._accelerate import accelerate

__all__ = ["accelerate"]
