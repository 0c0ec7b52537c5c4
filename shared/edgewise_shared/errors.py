"""The errors that edgewise raises on purpose. Each message is one line: the cause, then the next step."""


class EdgewiseError(Exception):
    """The root of them all. A command prints it and exits with status 1."""


class SettingError(EdgewiseError, ValueError):
    """A setting or argument that cannot work. A command prints it and exits with status 2."""
