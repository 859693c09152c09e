"""A linear-chain CRF that learns from sets of allowed tags. It does not depend on the tagger."""

from partialab.crf.module import CRF, EmptyAllowedSetError, Posterior, log_likelihoods

__all__ = ["CRF", "EmptyAllowedSetError", "Posterior", "log_likelihoods"]
