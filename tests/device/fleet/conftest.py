from support.brokers import broker  # noqa: F401
from support.services import service  # noqa: F401
