from tests.conftest import _own_environment, cli, corpus, tiny_encoder  # noqa: F401
