"""What a model learns. `base` is the public Task, and each other task has a file."""
