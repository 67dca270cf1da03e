"""Records in, an answer out. Nothing here reads a file or holds SQL."""
