"""Hash functions, rotations and bit packing."""
