"""Commands for facts, recall and agents."""
