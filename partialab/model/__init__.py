"""Encoders, the modular CRF and its training."""
