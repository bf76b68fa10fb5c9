"""Keeps caches within their cap, and collects the files that nothing uses."""
