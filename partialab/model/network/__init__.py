"""The network's layers, and inference with a trained network."""
