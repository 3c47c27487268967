"""Inference on decoded images: the cascade and tracking."""
