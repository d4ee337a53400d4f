"""The errors that are the user's to mend. The command line exits with status 2 on them."""

from enum import StrEnum


class InputError(ValueError):
    """Bad input. The message names the cause, may quote data, and so never leaves a site."""


class Reason(StrEnum):
    """The only words that a site sends in place of a release."""

    TOO_FEW_PEOPLE = "too few people"
    NOT_CONVERGED = "the fit did not converge"
    SMALL_THRESHOLD = "model.threshold is far below its noise; raise it, or leave it out"
    UNREADABLE_DATA = "its data could not be read"
    OUT_OF_RANGE = "a value is beyond the range of a release"
    NOT_APPROVED = "its operator has not approved this study"
    NEEDS_CONSENT = "the roster has changed without the consent of each site added or dropped"
    NEAR_IDENTICAL = "it has answered a near-identical study"
    NEEDS_PRIVACY = "its policy asks for differential privacy"
    FEW_COLLUDING = "its policy asks for a higher privacy.colluding_sites"
    OVER_BUDGET = "the study would exceed its privacy budget"
    WITHDRAWN = "it has withdrawn from this study"
    DATA_CHANGED = "its data or settings have changed since the approval"
    UNKNOWN_REQUEST = "the request is not one of fedrobust's"
    OTHER_APP = "it runs only its installed fedrobust, never an app that is sent to it"
    OTHER_VERSION = "it runs another version of fedrobust"
    INTERNAL = "an internal error"


class Refusal(InputError):
    """A site declines to release. `reason` may be sent; `detail` is for the site's eyes."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else str(reason))
        self.reason = reason


def reason_for(error: Exception) -> Reason:
    """All that a site may say about an error."""
    return error.reason if isinstance(error, Refusal) else Reason.INTERNAL
