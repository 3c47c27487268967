"""File formats: each reader and writer handles one file."""
