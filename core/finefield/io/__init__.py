"""Files in and out: solver exports, tables, and the project file."""
