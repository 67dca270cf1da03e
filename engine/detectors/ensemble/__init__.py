"""Several detectors as one: `observer+paano`."""
