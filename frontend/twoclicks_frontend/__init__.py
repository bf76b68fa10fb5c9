"""The page: static ES modules, served as they are."""
