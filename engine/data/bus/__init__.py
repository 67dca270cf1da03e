"""Readers for CAN logs and measurement files, and the decoding of frames by a DBC."""
