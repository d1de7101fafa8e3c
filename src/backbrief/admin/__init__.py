"""What an operator does with the whole archive: check its health, back it up, forget sessions."""
