"""Apache Polaris.

Follows its DefaultOAuth2ApiService for logins, StorageAccessProperty for vended credentials, and
Iceberg's specification for the prefix and paging.
"""

import time
import uuid

from catalogs.mocks.server import Proxy, Reply, Request, forward, problem, reply
from catalogs.mocks.vending import Vendor

CLIENT_ID = "mirror-principal"
CLIENT_SECRET = "dummy-polaris-secret"
PAGE = 2


def oauth_error(status: int, error: str) -> Reply:
    return reply({"error": error, "error_description": "The login was refused"}, status)


class Polaris(Proxy):
    base = "/api/catalog"
    warehouse = "lake"

    def __init__(self, upstream: str, vendor: Vendor | None = None) -> None:
        super().__init__(upstream)
        self.vendor = vendor
        self.token_seconds = 3600
        self.tokens: dict[str, float] = {}
        """When each expires."""

    def options(self) -> dict[str, str]:
        return {
            "warehouse": self.warehouse,
            "credential": f"{CLIENT_ID}:{CLIENT_SECRET}",
            "scope": "PRINCIPAL_ROLE:ALL",
        }

    def expire_tokens(self) -> None:
        self.tokens = dict.fromkeys(self.tokens, 0)

    def new_token(self) -> str:
        token = f"issued-{uuid.uuid4().hex}"
        self.tokens[token] = time.monotonic() + self.token_seconds
        return token

    def granted(self) -> Reply:
        token = {"access_token": self.new_token(), "token_type": "bearer"}
        return reply(token | {"expires_in": self.token_seconds})

    def log_in(self, form: dict[str, str]) -> Reply:
        if form.get("grant_type") != "client_credentials":
            return oauth_error(400, "unsupported_grant_type")
        if not form.get("scope", "").startswith("PRINCIPAL_ROLE:"):
            return oauth_error(400, "invalid_scope")
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return oauth_error(401, "unauthorized_client")
        return self.granted()

    def answer(self, request: Request) -> Reply:
        if request.path == f"{self.base}/v1/oauth/tokens":
            return self.log_in(request.form)
        if self.tokens.get(request.bearer or "", 0) < time.monotonic():
            return Reply(401, headers={"WWW-Authenticate": "Bearer"})
        if request.path == f"{self.base}/v1/config":
            if request.query.get("warehouse") != self.warehouse:
                return problem(400, "BadRequestException", "Please specify a warehouse")
            return reply({"defaults": {}, "overrides": {"prefix": self.warehouse}})
        _, prefixed, route = request.path.partition(f"{self.base}/v1/{self.warehouse}/")
        if not prefixed:
            return problem(404, "NotFoundException", "Unable to find matching target resource")
        # The Java catalog joins the levels of a namespace with another separator.
        answer = forward(request, self.upstream, f"/v1/{route.replace('%1F', '%2E')}")
        if (request.method, answer.status) != ("GET", 200):
            return answer
        if route.endswith("/tables"):
            return self._page(request, answer.json()["identifiers"])
        if self.vendor and request.headers["X-Iceberg-Access-Delegation"] == "vended-credentials":
            return reply(answer.json() | self.vendor.grant(answer.json()["metadata"]["location"]))
        return answer

    def _page(self, request: Request, names: list[object]) -> Reply:
        if "pageToken" not in request.query:
            return reply({"identifiers": names, "next-page-token": None})
        # A token is opaque, so this one has characters that a URL must escape.
        start = int(request.query["pageToken"].removeprefix("a+/&=") or 0)
        token = f"a+/&={start + PAGE}" if start + PAGE < len(names) else None
        return reply({"identifiers": names[start : start + PAGE], "next-page-token": token})
