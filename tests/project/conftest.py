from tests.offline_team import desk  # noqa: F401
