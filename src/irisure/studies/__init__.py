"""Reproductions of the papers' experiments on a manifest of real images. Each subpackage exports `run_study`."""
