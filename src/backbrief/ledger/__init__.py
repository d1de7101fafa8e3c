"""Sessions, their events and their token usage: the record from which all else is derived."""
