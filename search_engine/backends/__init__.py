"""The layer graph as a torch module or a model file."""
