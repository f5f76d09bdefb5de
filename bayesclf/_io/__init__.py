"""Files, and tables that lie in partitions."""
