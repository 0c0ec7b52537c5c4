from support.services import service  # noqa: F401
