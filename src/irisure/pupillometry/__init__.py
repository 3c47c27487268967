"""Time series of one eye: blinks and best frames."""
