"""Learning from the votes of machines: how far to trust each, and what they add up to."""
