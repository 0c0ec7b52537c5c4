"""Proposing terms for a model. Whether they make a link is for `evidence` to say."""
