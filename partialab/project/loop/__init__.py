"""The annotation loop: rounds, what they ask and cost, and the review of answers."""
