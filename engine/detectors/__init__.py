"""One module per detector, and the registry that describes them."""
