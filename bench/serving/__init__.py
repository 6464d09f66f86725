"""`hotrow serve` beside ONNX Runtime behind FastAPI, and under a long, rough load."""
