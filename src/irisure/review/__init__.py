"""The review page, as a local server and as a single file."""
