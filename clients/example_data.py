"""Writes one generated hospital's rows, for the compose example: python example_data.py NAME FILE."""

import sys

from fedrobust.demo_data import demo_hospitals

if __name__ == "__main__":
    name, file = sys.argv[1:]
    demo_hospitals()[name].write_csv(file)
