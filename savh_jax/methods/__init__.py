"""The hashing methods, the stages that they are made of, and the table that names them."""
