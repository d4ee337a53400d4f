"""Time, peak memory and error, beside the peers: python -m benchmarks.speed [--quick] [--ours] [CASE...]"""
