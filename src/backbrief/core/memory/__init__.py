"""What memory needs that takes no database: comparing claims, naming entities, ranking, and the exported pages."""
