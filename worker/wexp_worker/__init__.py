"""Runs jobs: one at a time in each child process of a pool, woken by a pipe or by Celery."""
