"""Simulation: a project's rounds, with gold labels as the annotator."""
