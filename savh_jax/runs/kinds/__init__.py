"""The kinds of experiment that a config can name. Each module defines a class `Kind`."""
