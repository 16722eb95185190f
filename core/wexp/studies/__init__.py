"""Studies: several candidates on the same splits, and tests of their differences."""
