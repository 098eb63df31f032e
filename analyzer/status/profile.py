"""What only a person's history shows, kept beside their store. It holds no text and no paths."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from platformdirs import user_data_path

from analyzer.agents.behaviour import Behaviour
from analyzer.files import replace_file

Tokens = Annotated[int, Meta(ge=-(10**8), le=10**8)]


class Profile(Struct, frozen=True):
    format: Literal[1]
    # Calibrated sizes, by `generation_of` the client.
    sizes: dict[str, dict[str, Tokens]] = {}
    # The account's default window, and whether it waits for a refusal, by `peers_of` the client.
    accounts: dict[str, tuple[Tokens | str, bool]] = {}
    # These two are None until `tune` has run.
    plan: str | None = None
    habits: dict[str, Tokens] | None = None  # those worth having, by setting


def generation_of(behaviour: Behaviour) -> str:
    """Equal for clients that compact alike, and so are calibrated together."""
    return str(behaviour.usual.get("remainder"))


def profile_path() -> Path:
    return user_data_path("analyze", appauthor=False) / "profile.json"


def read_profile() -> Profile | None:
    """The saved profile, or None if it is missing, damaged or in another format."""
    try:
        path = profile_path()
        return msgspec.json.decode(path.read_bytes(), type=Profile) if path.is_file() else None
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None


def write_profile(profile: Profile) -> None:
    replace_file(profile_path(), msgspec.json.encode(profile), private=True)
