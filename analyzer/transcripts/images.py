"""What an image costs. Base64 is never counted as text."""

import io
import re
import warnings
from base64 import b64decode
from math import ceil

CLIENT_ESTIMATE = 2_000
PATCH_PIXELS = 28
OLD_LIMIT, NEW_LIMIT = 1_568, 4_784
HEADER_CHARS = 262_144
_UP_TO_4_6 = re.compile(r"claude-(3|\w+-4(?!-[7-9]\b))")


def image_tokens(base64: str, model: str) -> int:
    """Tokens by the image's size in pixels, or the client's flat estimate if that is unknown."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            header = io.BytesIO(b64decode(base64[:HEADER_CHARS]))
            width, height = Image.open(header, formats=("PNG", "JPEG", "GIF", "WEBP")).size
    except (OSError, ValueError, Image.DecompressionBombError):
        return CLIENT_ESTIMATE
    limit = OLD_LIMIT if _UP_TO_4_6.search(model) else NEW_LIMIT
    return min(limit, ceil(width / PATCH_PIXELS) * ceil(height / PATCH_PIXELS))
