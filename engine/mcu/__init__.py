"""Builds generated C for a microcontroller or for this host, and counts what it costs in an emulator."""
