"""A module for each format that can be written. Each meets the ``Writer`` protocol."""
