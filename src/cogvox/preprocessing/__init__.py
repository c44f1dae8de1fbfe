"""What is learned about features and clinical columns inside a training fold."""
