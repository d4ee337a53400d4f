"""What every party may know: the study and all that follows from it. Sees no data."""
