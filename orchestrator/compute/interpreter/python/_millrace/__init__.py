"""millrace's side of an interpreter that runs users' code. It is embedded, and never installed."""
