"""The data classes that the stages exchange."""
