"""The default model: it takes on curves, neighbours and change as far as the data justify."""
