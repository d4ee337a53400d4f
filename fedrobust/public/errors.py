"""The errors that are the user's to mend. The command line exits with status 2 on them."""

from enum import StrEnum


class InputError(ValueError):
    """Bad input. The message names the cause, may quote data, and so never leaves a site."""


class Reason(StrEnum):
    """The only words that a site sends in place of a release."""

    TOO_FEW_PEOPLE = "too few people"
    NOT_CONVERGED = "the fit did not converge"
    UNREADABLE_DATA = "its data could not be read"
    INTERNAL = "an internal error"


class Refusal(InputError):
    """A site declines to release. `reason` may be sent; `detail` is for the site's eyes."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else str(reason))
        self.reason = reason
