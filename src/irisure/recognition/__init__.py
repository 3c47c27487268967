"""Iris recognition: normalization, encoding, template storage and Hamming distance matching."""
