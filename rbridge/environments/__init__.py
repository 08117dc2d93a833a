"""Which R: its lock, installing it, and finding it."""
