"""The tagger: its network, the encoders that feed it, and training."""
