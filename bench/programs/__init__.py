"""Whole programs, eager and compiled, and the cost of one op in a loop."""
