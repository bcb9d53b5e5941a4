"""Measures norn beside native runs. Run it with scripts/bench."""
