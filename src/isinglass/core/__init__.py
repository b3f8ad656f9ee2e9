"""Couplings, models, results, errors and the controls of a run."""
