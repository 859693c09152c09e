"""The loop replayed with gold labels as the annotator."""
