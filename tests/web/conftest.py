from tests.api.conftest import api, each_api, serve

__all__ = ["api", "each_api", "serve"]
