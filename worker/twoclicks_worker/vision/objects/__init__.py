"""Separate objects: their boxes, masks, parts and scores."""
