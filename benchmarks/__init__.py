"""Speed and calibration, measured beside the alternatives."""
