"""What the leases of both clients have in common."""

from ._grant import Grant


class BaseLease:
    def __init__(self, grant: Grant) -> None:
        self._grant = grant

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._grant.request}, token {self.token}>"

    @property
    def token(self) -> int:
        """The fencing token, which is higher than that of every earlier grant."""
        return self._grant.token

    @property
    def remaining(self) -> float:
        """The seconds until `lost` is set, unless a renewal succeeds first."""
        return self._grant.remaining
