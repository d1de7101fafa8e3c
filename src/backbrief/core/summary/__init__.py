"""What a model is shown of a session, and what is checked in its answer."""
