"""The twoclicks command line and Python client."""
