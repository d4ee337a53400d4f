"""Limits on a data file, where a small file could otherwise fill the memory."""

MAX_UNPACKED_BYTES = 2 * 2**30  # a compressed, piped or re-encoded file, which is held in memory
MAX_WORKBOOK_BYTES = 512 * 2**20  # an xlsx file, unpacked
MAX_SHEET_CELLS = 50_000_000  # up to its last row and column, since the empty ones take memory too
MAX_ROWS = 100_000_000
MAX_COLUMNS = 16_384
MAX_TITLE_ROWS = 100  # above the header
MAX_ROW_BYTES = 2**20  # one row, or the title and the header together
