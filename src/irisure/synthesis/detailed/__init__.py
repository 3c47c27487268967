"""The layers of `EyeScene(detailed=True)`. Images are float arrays of shape (channels, height, width)."""
