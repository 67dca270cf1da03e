"""From an answer to the ECU: export, scoring, calibration and the decision report."""
