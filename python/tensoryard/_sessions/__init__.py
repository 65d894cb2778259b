"""Session: opening one, its calls on names, and what it works out before it sends an op."""
