"""Writing Keras models to files, and building them again."""
