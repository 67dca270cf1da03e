"""Reads the store for selection: the matrix of a dataset, ECU profiles, and what lies behind a run."""
