"""Writing rows as CSV, JSON Lines or Parquet: what is carried from a file, and columns to add."""
