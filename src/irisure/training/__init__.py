"""Trains the networks of a bundle from a manifest. Requires the `train` extra."""
