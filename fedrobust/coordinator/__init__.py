"""What runs on the sum of the releases."""
