"""The user's own Keras network, ahead of the hidden layers and the head."""
