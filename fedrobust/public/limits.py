"""Limits on what a study may ask for. Each is checked before anything of that size is allocated."""

MAX_SETTINGS_BYTES = 4 * 2**20  # a study or a policy
MAX_TERMS = 32
MAX_JOINT_INPUTS = 6
MAX_LEVELS = 100
MAX_FEATURES = 1200  # over all terms
MAX_SITES = 10_000
MAX_SITE_CURVES = 50
MAX_MODEL_BYTES = 256 * 2**20
