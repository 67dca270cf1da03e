"""Hosts, thread caps, timing, memory and quality metrics."""
