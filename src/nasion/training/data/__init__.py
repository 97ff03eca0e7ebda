"""What a run trains on: generated groups, and real people."""
