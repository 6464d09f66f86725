"""A PyTorch model under hotrow.torch.accelerate, beside the plain one."""
