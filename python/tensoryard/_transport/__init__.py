"""What carries commands and tensors to the daemon: the channel, the Run call and transfers."""
