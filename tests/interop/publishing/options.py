"""The pytest plugin that adds `--catalogs`. scripts/python loads it."""

SERVERS = ["java", "java-1.9.1", "hive", "nessie"]


def pytest_addoption(parser):
    parser.addoption(
        "--catalogs",
        choices=[*SERVERS, "all"],
        default=SERVERS[0],
        help="the catalog server that the publishing tests run against (default: %(default)s)",
    )


def chosen_servers(config):
    choice = config.getoption("catalogs", SERVERS[0])
    return SERVERS if choice == "all" else [choice]
