"""Looks for the best monitor within the limits, on the validation part alone."""
