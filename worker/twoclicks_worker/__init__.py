"""Celery workers, and the pipeline that both they and the commands run."""
