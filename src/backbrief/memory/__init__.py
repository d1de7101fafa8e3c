"""Facts: a model proposes them, a person decides, and the promoted ones are memory."""
