"""The `engine` command: one module per subcommand."""
