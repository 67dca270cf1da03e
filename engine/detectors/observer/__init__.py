"""`observer`: each signal against what the others, and its own past, say that it should be."""
