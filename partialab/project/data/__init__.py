"""Text and labels in and out of a project."""
