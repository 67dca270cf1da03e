"""Answers in words, and tables and charts that are described once for the terminal, the app and HTML."""
