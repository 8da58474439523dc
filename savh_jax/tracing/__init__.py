"""Cutting a traced function into pieces: to share work in a sweep, and to stop inside a loop."""
