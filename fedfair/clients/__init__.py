"""The client that users subclass, and the built-in ones."""
