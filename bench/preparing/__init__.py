"""`hotrow prepare` and the readers, beside TorchRec's preprocessing."""
