"""Training of what `find_face` uses: the average face and the detector's networks."""
