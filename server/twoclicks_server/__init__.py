"""The HTTP service: routes, schemas and access. Never imports torch or the worker."""
