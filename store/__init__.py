"""The DuckDB file of runs, and the folder of models and scores beside it."""
