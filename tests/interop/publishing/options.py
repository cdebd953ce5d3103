"""The pytest plugin that adds `--catalogs` and `--all`. scripts/python loads it."""

SERVERS = ["java", "java-1.9.1", "hive", "nessie"]


def pytest_addoption(parser):
    parser.addoption(
        "--catalogs",
        choices=[*SERVERS, "all"],
        default=SERVERS[0],
        help="the catalog server that the publishing tests run against (default: %(default)s)",
    )
    parser.addoption(
        "--all",
        action="store_true",
        help="run the slow engines on every case and not on a sample, and use every catalog server",
    )


def chosen_servers(config):
    choice = config.getoption("catalogs", SERVERS[0])
    return SERVERS if choice == "all" or config.getoption("all", False) else [choice]
