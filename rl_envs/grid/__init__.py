"""Grid worlds: the map format, the model and the environment."""
