"""Models, indexes and run state on disk."""
