"""The two Flower messages of an exchange: a request that names a study, and a release or a fixed refusal."""

import re

from flwr.app import Array, ArrayRecord, ConfigRecord, Error, Message, MessageType, RecordDict
from flwr.common.constant import ErrorCode

from fedrobust.public.errors import InputError, Reason, Refusal
from fedrobust.public.fixed_point import NUMBER_BYTES
from fedrobust.public.release import FORMAT, Release

PUBLISHER = APP_NAME = "fedrobust"
_HASH = re.compile("[0-9a-f]{64}")


def request(study_hash: str, node: int, ttl: float) -> Message:
    """It carries no settings and no code: a site takes both from its own folder and installation."""
    content = RecordDict({"header": ConfigRecord({"format": FORMAT, "study": study_hash})})
    return Message(content, node, MessageType.QUERY, ttl=ttl)


def read_request(message: Message) -> str:
    """The hash of the study asked for."""
    match message.content:
        case {"header": {"format": version}} if version != FORMAT:
            raise Refusal(Reason.OTHER_VERSION)
        case {"header": {"study": str(study)}} if _HASH.fullmatch(study):
            return study
    raise Refusal(Reason.UNKNOWN_REQUEST)


def reply(release: Release, to: Message) -> Message:
    header = ConfigRecord(
        {"format": FORMAT, "study": release.study, "site": release.site, "signature": release.signature}
    )
    values = ArrayRecord({"table": _array(release.table), "totals": _array(release.totals)})
    return Message(RecordDict({"header": header, "values": values}), reply_to=to)


def refusal(reason: Reason, to: Message) -> Message:
    return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, reason.value), reply_to=to)


def read_reply(message: Message) -> Release:
    """Raises `Refusal` if the site refused. No error repeats the sender's own words."""
    if message.has_error():
        if message.error.reason in list(Reason):
            raise Refusal(Reason(message.error.reason))
        raise InputError("its connection was lost before it replied")
    match message.content:
        case {"header": {"format": version}} if version != FORMAT:
            raise Refusal(Reason.OTHER_VERSION)
        case {
            "header": {"study": str(study), "site": str(site), "signature": bytes(signature)},
            "values": {"table": Array(data=table), "totals": Array(data=totals)},
        }:
            return Release(study, site, table, totals, signature)
    raise InputError("its reply is not a release")


def _array(content: bytes) -> Array:
    return Array(dtype="uint64", shape=(len(content) // NUMBER_BYTES, 2), stype="little-endian", data=content)
