"""Scoring, beside ONNX Runtime."""
