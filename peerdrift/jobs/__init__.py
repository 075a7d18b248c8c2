"""What the commands do: each prepares a job, has workers run it, and looks after what surrounds them."""
