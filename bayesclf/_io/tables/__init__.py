"""Reading and writing the tables that users keep in files."""
