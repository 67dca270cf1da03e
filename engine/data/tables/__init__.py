"""Readers for tables: delimited text, Parquet and NumPy."""
