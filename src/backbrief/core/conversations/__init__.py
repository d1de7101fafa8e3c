"""An application's chat: what of it is stored, what a summarizer reads next, and what goes back as context."""
