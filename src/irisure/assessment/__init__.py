"""From a proposed segmentation to the probability that it is right."""
