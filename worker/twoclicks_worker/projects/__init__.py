"""Runs the pipeline on a project in the database."""
