"""The commands. They import their work late, so that --help starts quickly."""
