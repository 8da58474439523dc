"""The hashing methods, what a method is, and the functions that fit and apply one."""
