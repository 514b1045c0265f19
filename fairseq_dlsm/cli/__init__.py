"""The dlsm command: one thin file a subcommand."""
