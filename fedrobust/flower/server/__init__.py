"""The Flower half that runs at the coordinator."""
