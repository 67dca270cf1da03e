"""Feasibility first: verdicts, the answer, coverage, Pareto fronts and missing runs."""
