"""The tasks detect, instance and parts."""
