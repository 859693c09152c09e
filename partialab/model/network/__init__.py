"""The network: its layers, its losses, and inference with it."""
