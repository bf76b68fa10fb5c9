"""Backups that depend on neither the kind of database nor the kind of store."""
