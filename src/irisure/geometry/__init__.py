"""Ellipses, crops, pyramids and polar grids."""
