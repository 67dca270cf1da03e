"""The one way into the engine, for the command line, the app and Python."""
