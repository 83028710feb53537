"""A linear proportional model, solved exactly in NumPy. Nothing here traces or compiles."""
