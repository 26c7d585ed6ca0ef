"""Networks as data: specs, the layer graph and its cost."""
