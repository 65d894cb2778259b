"""Tracing Python functions into programs, and their loops and branches."""
