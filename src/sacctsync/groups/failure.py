"""How a source says that it cannot be trusted. These never leave this package."""


class SourceError(Exception):
    """No group can be read. The message is one line, and follows "group NAME: "."""


class GroupError(Exception):
    """One group cannot be read in full. The message is one line, and follows "group NAME: "."""
