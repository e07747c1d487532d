"""`reconcile`, run for ever in slices: it finds and mends what no signal covered."""
