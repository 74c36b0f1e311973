"""Reading a volume at arbitrary positions."""
