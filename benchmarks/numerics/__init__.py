"""Holds products on the matrix unit to the language's error bound, on data chosen to break it."""
