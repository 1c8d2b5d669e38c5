"""Writes and removes a run's model card without losing the user's edits to it."""

import logging

from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.filesystem.hashing import hash_file
from relax.storage.model_directory import CARD
from relax.storage.run_directory import RunDirectory

log = logging.getLogger(__name__)


def write_model_card(run: RunDirectory, text: str) -> None:
    """Replaces the card with `text`, and records its digest."""
    remove_model_card(run)
    with (
        write_atomically(run.model / CARD) as card_path,
        write_atomically(run.model_card_digest) as digest_path,
    ):
        card_path.write_text(text, "utf-8", errors="replace")
        digest_path.write_text(hash_file(card_path))


def remove_model_card(run: RunDirectory) -> None:
    """Deletes the card if it matches the recorded digest. Otherwise moves it to a backup."""
    card_path = run.model / CARD
    if not card_path.exists():
        return
    digest = hash_file(card_path)
    if run.model_card_digest.exists() and run.model_card_digest.read_text() == digest:
        card_path.unlink()
    else:
        backup_path = card_path.rename(run.path / f"README.{digest[:12]}.md")
        log.warning("%s may have been edited, and is kept as %s.", card_path, backup_path.name)
