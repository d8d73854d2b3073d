"""The servers that HUB calls: sources of logins, and receivers of alerts."""

import json
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from harness.access import PASSWORD
from harness.alerting import mail_server, webhook
from harness.self_signed import SelfSigned
from harness.slapd import GROUPS, PEOPLE, READER, Slapd
from harness.web_service import web_service
from soak.sites import LOOPBACK

LDAP_USER, TOKEN_USER, CALLOUT_USER = "ann", "bob", "cy"
ISSUER = "https://login.example"
COMMUNITY = "soak"
SNMP_AGENT = f"{LOOPBACK}:1161"
ALARM_QUEUE = "ALARM"


class Neighbours:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        (folder / "ldap").mkdir(parents=True)
        people = {LDAP_USER: LDAP_USER}
        ldap = cleanup.enter_context(Slapd(folder / "ldap", PASSWORD, people, {"all": [*people]}))

        tls = SelfSigned(folder)
        self._key = ec.generate_private_key(ec.SECP256R1())
        public = jwt.get_algorithm_by_name("ES256").to_jwk(self._key.public_key(), as_dict=True)
        keys = cleanup.enter_context(web_service(tls, lambda: {"keys": [public]}))
        callout = cleanup.enter_context(web_service(tls, self._vouch))

        hook, self.notices = cleanup.enter_context(webhook())
        post, self.mail = cleanup.enter_context(mail_server())
        self.traps = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.traps.bind((LOOPBACK, 0))
        self.traps.setblocking(False)
        (community := folder / "community").write_text(COMMUNITY)

        tables: dict[str, dict[str, object]] = {
            "auth.ldap": {
                "url": ldap.url,
                "bind_dn": READER,
                "bind_password_file": ldap.password_file,
                "user_base": PEOPLE,
                "group_base": GROUPS,
            },
            "auth.jwt": {
                "issuer": ISSUER,
                "audience": "baton",
                "keys_url": keys,
                "ca_file": tls.certificate,
            },
            "auth.callout": {"url": callout, "ca_file": tls.certificate},
            "snmp": {"listen": SNMP_AGENT, "community_file": community},
            "alerts": {"interval": "1s", "group_interval": "0s"},
            "alerts.rules.alarm": {"figure": "queue_depth", "objects": [ALARM_QUEUE], "above": 0},
            "alerts.receivers.hook": {"rules": ["alarm"], "webhook.url": hook},
            "alerts.receivers.mail": {
                "rules": ["alarm"],
                "email.server": post,
                "email.tls": "none",
                "email.from": "baton@example.com",
                "email.to": ["operator@example.com"],
            },
            "alerts.receivers.trap": {
                "rules": ["alarm"],
                "trap.address": f"{LOOPBACK}:{self.traps.getsockname()[1]}",
                "trap.community_file": community,
            },
        }
        self.settings = "".join(
            f"{table}.{key} = {json.dumps(value, default=str)}\n"
            for table, settings in tables.items()
            for key, value in settings.items()
        )

    def token(self) -> str:
        claims = {"iss": ISSUER, "aud": "baton", "sub": TOKEN_USER, "exp": time.time() + 3600}
        return jwt.encode(claims, self._key, "ES256")

    @staticmethod
    def _vouch(login: dict[str, object]) -> dict[str, bool]:
        return {"allow": (login["user"], login["password"]) == (CALLOUT_USER, PASSWORD)}
