"""The errors that edgewise raises on purpose. Each message is one line: the cause, then the next step."""


class EdgewiseError(Exception):
    """The root of them all. A command prints it and exits with status 1."""


class SettingError(EdgewiseError, ValueError):
    """A setting or argument that cannot work. A command prints it and exits with status 2."""


def check_rules(settings: object, rules: dict[str, tuple[bool, str]]) -> None:
    """`rules` gives, for each setting's name, whether its value is allowed and what is."""
    for name, (holds, allowed) in rules.items():
        if not holds:
            raise SettingError(f"{name} is {getattr(settings, name)}, but must be {allowed}.")
