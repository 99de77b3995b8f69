"""Models that fit a given size of file."""
