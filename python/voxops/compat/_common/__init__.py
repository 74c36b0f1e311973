"""What the adapters share: import hooks, box formats, and calls that two libraries have alike."""
