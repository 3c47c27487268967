"""From an image to proposed segmentations."""
