"""Turning sentences into a vector for each token, and caching those features."""
