"""The engine, locks, tables, migrations and backup. Each subject keeps its own queries."""
