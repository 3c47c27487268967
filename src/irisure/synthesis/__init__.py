"""Rendered eyes, degradations and injected errors."""
