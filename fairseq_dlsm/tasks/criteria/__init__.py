"""The registered criteria, and what they are built from."""
