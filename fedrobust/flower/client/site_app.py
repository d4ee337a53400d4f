"""The ClientApp of a deployed site."""

import logging
from contextlib import suppress
from functools import partial

from flwr.clientapp import ClientApp

from fedrobust.flower.client.app import client_app
from fedrobust.public.errors import InputError
from fedrobust.public.release import Release
from fedrobust.site.answer import answer, log_refusal
from fedrobust.site.folder import SiteFolder

_log = logging.getLogger(__name__)


def site_app(folder: SiteFolder) -> ClientApp:
    """It answers from the site's folder, and logs there."""

    def answer_request(study_hash: str) -> Release:
        folder.log("requested", study=study_hash)
        release = answer(folder, study_hash)
        _log.info("Answering study %s.", study_hash[:12])
        return release

    return client_app(answer_request, partial(report_refusal, folder))


def report_refusal(folder: SiteFolder, error: Exception) -> None:
    _log.warning("Refused a request: %s", error, exc_info=None if isinstance(error, InputError) else error)
    with suppress(OSError):  # a refusal goes out even if the disk is full
        log_refusal(folder, error)
