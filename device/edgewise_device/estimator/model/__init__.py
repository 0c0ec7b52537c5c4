"""Fitting one target: weights, sums of products, T-bar and the penalised solve."""
