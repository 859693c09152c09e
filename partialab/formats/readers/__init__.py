"""A module for each format that can be read. Each meets the ``Reader`` protocol."""
