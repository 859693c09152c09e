"""Training a network on any mix of labels."""
