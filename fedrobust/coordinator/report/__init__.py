"""The report: a page, its sentences and its figures."""
