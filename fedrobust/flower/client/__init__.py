"""The Flower half that runs at a site."""
