"""One module per `synclab` command, each with a function named `command`."""
