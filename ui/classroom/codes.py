"""The join code and the teacher's code, and the signed cookies that admitted browsers keep."""

import hashlib
import hmac
import re
import secrets
import time

from itsdangerous import Signer

from inference.base.bounded_cache import BoundedCache
from inference.base.errors import InputError

LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that can be misread from the back row
REMEMBERED = 10_000  # cookies, and addresses
PLACEHOLDER = "CHOOSE-ONE"  # a released manual shows it, so anyone can try it


def new_code(groups: int = 2) -> str:
    return "-".join("".join(secrets.choice(LETTERS) for _ in range(4)) for _ in range(groups))


def checked_code(code: str, what: str = "A join code") -> str:
    if not 4 <= len(normalized(code)) <= 64:
        raise InputError(f"{what} needs 4 to 64 characters, not counting spaces and hyphens.")
    if normalized(code) == normalized(PLACEHOLDER):
        raise InputError(
            f"{what} cannot be {PLACEHOLDER}, which is a published example. Choose your own, such"
            f" as {new_code(4)}."
        )
    return code.strip()


def normalized(code: str) -> bytes:
    """Case, spaces and hyphens do not matter."""
    return re.sub(r"[\s-]", "", code).upper().encode(errors="replace")


def digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()[:16]


class RateLimiter:
    """A leaky bucket for each address: `burst` failures at once, then one in `every` seconds."""

    def __init__(self, burst: int, every: float) -> None:
        self._burst, self._every = burst, every
        self._empty_at: BoundedCache[str, float] = BoundedCache(REMEMBERED, lambda _: 1)

    def retry_after(self, address: str) -> float:
        """Seconds until this address may try again."""
        left = (self._empty_at.get(address) or 0.0) - time.monotonic()
        return max(0.0, left - (self._burst - 1) * self._every)

    def count_failure(self, address: str) -> None:
        start = max(self._empty_at.get(address) or 0.0, time.monotonic())
        self._empty_at.put(address, start + self._every)


class CodeChecker:
    """A cookie is signed with the code alone, so it holds after a restart and on every replica.

    That makes a forged cookie a guess at the code. So cookies that this server has not yet seen
    have a rate limit of their own, and those that it has verified are never turned away.
    """

    def __init__(self, code: str) -> None:
        self._code = normalized(code)
        self._signer = Signer(self._code, "tokenwalk", digest_method=hashlib.sha256)
        self._verified: BoundedCache[str, bool] = BoundedCache(REMEMBERED, lambda _: 1)
        self.code_limit = RateLimiter(burst=20, every=2.0)
        self.cookie_limit = RateLimiter(burst=200, every=1.0)  # a class may bring last week's

    def verify_code(self, address: str, typed: str) -> str | None:
        """A new cookie, if the code is right and the address may try."""
        if self.code_limit.retry_after(address):
            return None
        if not hmac.compare_digest(normalized(typed), self._code):
            self.code_limit.count_failure(address)
            return None
        return self.new_cookie()

    def new_cookie(self) -> str:
        cookie = self._signer.sign(secrets.token_hex(12)).decode()
        self._verified.put(cookie, True)
        return cookie

    def verify_cookie(self, address: str, cookie: str) -> bool:
        if self._verified.get(cookie):
            return True
        if self.cookie_limit.retry_after(address):
            return False
        if not self._signer.validate(cookie):
            self.cookie_limit.count_failure(address)
            return False
        return self._verified.put(cookie, True)
