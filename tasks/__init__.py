"""Thin Celery tasks: take ids, call one service, return a line that reads well in Flower."""
