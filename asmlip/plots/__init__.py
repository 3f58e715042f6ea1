"""Figures. These modules draw results and compute none."""
