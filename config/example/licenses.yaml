# yaml-language-server: $schema=../schema/licenses.json

matlab:                     # jobs ask for -L matlab@flex
  server: flex
  count: 100
  allowed: {alpha: 60}      # always counts, never percentages
