"""What is handed back for somebody's model, under its own names."""
