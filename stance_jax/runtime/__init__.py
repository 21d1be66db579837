"""What every layer needs: config keys, checkpoints, devices, files, logs and errors."""
