"""Iris detection in a whole image."""
