"""The Flower apps and services: a client half and a server half."""
