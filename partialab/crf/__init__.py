"""A linear-chain CRF that learns from sets of allowed tags. It knows nothing of labels."""

from partialab.crf.module import CRF, EmptyAllowedSetError, Posterior, log_likelihoods

__all__ = ["CRF", "EmptyAllowedSetError", "Posterior", "log_likelihoods"]
