"""Refitting to resamples of people."""
