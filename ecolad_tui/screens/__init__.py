"""One module per screen. They import the engine, so they are loaded after the first paint."""
