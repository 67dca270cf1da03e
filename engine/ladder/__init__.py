"""Tiers, scaling by role, repair, and the planning of cells."""
