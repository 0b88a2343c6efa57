"""What `make results` runs to fill the manual's tables. None of it is installed."""
