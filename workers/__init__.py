"""The Celery app, its queues and its beat schedule."""
