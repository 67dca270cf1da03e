"""What turns a fitted model into scores: the scorer, its back ends and quantisation."""
