"""Builds a BERT tokenizer from `vocab.txt` and its settings files, as `transformers` does."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, BertWordPieceTokenizer, Tokenizer

from data_pipelines.errors import UserError

SETTINGS_FILES = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_SPECIAL_TOKENS = {
    f"{role}_token": f"[{role.upper()}]" for role in ("unk", "sep", "cls", "pad", "mask")
}
_TOKEN_FLAGS = {
    "single_word": False,
    "lstrip": False,
    "rstrip": False,
    "normalized": True,
    "special": False,
}
# Other classes, such as BertJapaneseTokenizer, also have a vocab.txt but split text differently.
_TOKENIZER_CLASSES = tuple(
    f"{family}Tokenizer"
    for family in ("Bert", "DistilBert", "Electra", "ConvBert", "MobileBert", "SqueezeBert")
)


@dataclass(frozen=True)
class WordPieceSettings:
    """Everything but the vocabulary that determines the token ids of a text."""

    lowercase: bool
    strip_accents: bool
    handle_chinese_chars: bool
    special_tokens: dict[str, str]  # by role, such as "unk_token"
    added_tokens: dict[int, dict[str, Any]]  # the arguments of `AddedToken`, by token id


def read_settings(vocabulary_path: Path, settings_paths: Sequence[Path] = ()) -> WordPieceSettings:
    """Reads `settings_paths`, whose names are among `SETTINGS_FILES`.

    Without a tokenizer_config.json, a vocabulary with no capitals is treated as uncased.

    Raises:
        UserError: a file is unreadable or invalid.
    """
    with _report_errors([vocabulary_path]):
        tokens = vocabulary_path.read_text("utf-8").split("\n")
    is_uncased = not any("A" <= token[:1] <= "Z" for token in tokens)
    documents = {path.name: _read_object(path) for path in settings_paths}
    config_name, special_name, added_name = SETTINGS_FILES
    config = documents.get(config_name, {"do_lower_case": is_uncased})
    with _report_errors(settings_paths):
        if "added_tokens_decoder" in config:
            added = {int(index): token for index, token in config["added_tokens_decoder"].items()}
        else:
            config |= documents.get(special_name, {})
            added = _convert_added_tokens(documents.get(added_name, {}), config)
        settings = _parse_config(config)
        # A special token of the vocabulary changes no ids: it is never matched in a user's text.
        added_tokens = {
            index: {"content": _get_content(token)}
            | {flag: _get_flag(token, flag, default) for flag, default in _TOKEN_FLAGS.items()}
            for index, token in sorted(added.items())
            if _get_content(token) not in settings.special_tokens.values()
            or _get_content(token) not in tokens
        }
    return replace(settings, added_tokens=added_tokens)


def build_tokenizer(
    vocabulary_path: Path, settings: WordPieceSettings, embedding_count: int
) -> Tokenizer:
    """Returns the tokenizer.

    Raises:
        UserError: the vocabulary is invalid, or an added token's id is wrong or is not below
            `embedding_count`.
    """
    with _report_errors([vocabulary_path]):
        options: dict[str, Any] = dict(settings.special_tokens)
        bert_tokenizer = BertWordPieceTokenizer(
            str(vocabulary_path),
            lowercase=settings.lowercase,
            strip_accents=settings.strip_accents,
            handle_chinese_chars=settings.handle_chinese_chars,
            **options,
        )
        tokenizer = Tokenizer.from_str(bert_tokenizer.to_str())
        if tokenizer.token_to_id(options["unk_token"]) is None:
            raise ValueError(f"unk_token {options['unk_token']!r} is not in the vocabulary")
        tokenizer.add_tokens([AddedToken(**token) for token in settings.added_tokens.values()])
        for index, token in settings.added_tokens.items():
            description = f"the added token {token['content']!r} has id {index}"
            if (actual := tokenizer.token_to_id(token["content"])) != index:
                raise ValueError(f"{description}, but this vocabulary gives it id {actual}")
            if index >= embedding_count and not token["special"]:
                raise ValueError(
                    f"{description}, but the encoder's vocab_size is {embedding_count}"
                )
    return tokenizer


def _parse_config(config: dict[str, Any]) -> WordPieceSettings:
    name = config.get("tokenizer_class") or _TOKENIZER_CLASSES[0]
    if name.removesuffix("Fast") not in _TOKENIZER_CLASSES:
        raise ValueError(f"tokenizer_class is {name!r}, which requires a tokenizer.json")
    lowercase = _get_flag(config, "do_lower_case", True)
    return WordPieceSettings(
        lowercase=lowercase,
        strip_accents=_get_flag(config, "strip_accents", lowercase),
        handle_chinese_chars=_get_flag(config, "tokenize_chinese_chars", True),
        special_tokens={
            role: _get_content(config.get(role) or default)
            for role, default in _SPECIAL_TOKENS.items()
        },
        added_tokens={},
    )


def _convert_added_tokens(ids: dict[str, int], config: dict[str, Any]) -> dict[int, Any]:
    """Converts added_tokens.json to the layout of `added_tokens_decoder`."""
    declared = [config[role] for role in _SPECIAL_TOKENS if config.get(role)]
    for key in ("additional_special_tokens", "extra_special_tokens"):
        extra = config.get(key) or []
        declared += extra.values() if isinstance(extra, dict) else extra
    special = set(map(_get_content, declared))
    return {
        int(index): {"content": text, "special": text in special, "normalized": text not in special}
        for text, index in ids.items()
    }


def _get_content(token: str | dict[str, Any]) -> str:
    content = token.get("content") if isinstance(token, dict) else token
    if not isinstance(content, str):
        raise ValueError(f"a token must be a string or have a string as content, got {token!r}")
    return content


def _get_flag(document: dict[str, Any], key: str, default: bool) -> bool:
    if (value := document.get(key)) not in (True, False, None):
        raise ValueError(f"{key} must be true or false, got {value!r}")
    return default if value is None else bool(value)


def _read_object(path: Path) -> dict[str, Any]:
    with _report_errors([path]):
        if not isinstance(document := json.loads(path.read_bytes()), dict):
            raise ValueError(f"expected a JSON object, got {type(document).__name__}")
    return document


@contextmanager
def _report_errors(paths: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tokenizers raises the base class
        names = ", ".join(map(str, paths))
        raise UserError(f"Cannot build a tokenizer from {names}: {error}.") from error
