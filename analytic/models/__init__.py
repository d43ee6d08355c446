"""What both kinds of model need from the data: inputs, features and noise."""
