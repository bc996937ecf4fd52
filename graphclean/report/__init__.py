"""The report: its table and its summary."""
