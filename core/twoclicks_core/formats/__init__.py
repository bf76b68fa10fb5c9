"""Data sets on disk: one file for each format."""
