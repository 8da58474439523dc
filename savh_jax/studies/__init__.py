"""Experiments: configs in, tables and figures out."""
