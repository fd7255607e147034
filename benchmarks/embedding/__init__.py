"""What each interface adds to the work that it is asked to do."""
