"""The words of sacctmgr's commands, and the form of what it prints."""
