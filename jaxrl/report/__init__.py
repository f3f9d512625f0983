"""Presents results to the user as progress displays, tables, reports and the field reference."""
