"""The functions behind the commands, from settings to a results folder."""
