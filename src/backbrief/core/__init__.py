"""Pure logic: no database, network or clock."""
