"""Evaluation of segmentations and comparison scores against ground truth, and verdict calibration."""
