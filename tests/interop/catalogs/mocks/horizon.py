"""Snowflake's Horizon: a Polaris under another path, with Snowflake's logins.

A programmatic access token is exchanged as a client secret without a client id, as Horizon's other
clients do. Or it is the password of RFC 6749's password grant at the account's `/oauth/token`, here
answered with the bare token. No document of Snowflake's confirms that second exchange.
"""

from catalogs.mocks.polaris import Polaris, oauth_error
from catalogs.mocks.server import Reply, Request, problem

USER = "MIRROR_USER"
PAT = "eyJkdW1teSI6dHJ1ZX0.dummy-programmatic.access_token"
SCOPE = "session:role:READER"


class Horizon(Polaris):
    base = "/polaris/api/catalog"
    warehouse = "ANALYTICS"

    def log_in(self, form: dict[str, str]) -> Reply:
        wanted = {"grant_type": "client_credentials", "client_secret": PAT, "scope": SCOPE}
        return self.granted() if form == wanted else oauth_error(401, "unauthorized_client")

    def answer(self, request: Request) -> Reply:
        if request.path == "/oauth/token":
            wanted = {"grant_type": "password", "username": USER, "password": PAT, "scope": SCOPE}
            if request.form != wanted:
                return oauth_error(400, "invalid_grant")
            return Reply(200, self.new_token().encode(), {"Content-Type": "text/plain"})
        if request.method != "GET" and not request.path.endswith("/oauth/tokens"):
            return problem(403, "ForbiddenException", "The role may only read")
        return super().answer(request)
