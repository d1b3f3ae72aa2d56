"""Other projects' file layouts, out and in."""
