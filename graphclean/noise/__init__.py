"""The noise matrix, posteriors, calibration and synthetic noise."""
