"""Applications' conversations and their rolling summaries."""
