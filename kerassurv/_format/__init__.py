"""What a model file holds, as plain data. Nothing here loads TensorFlow."""
