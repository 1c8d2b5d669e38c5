"""The Content Security Policy of the report and the demo page."""

import base64
import hashlib
import re


def add_content_security_policy(page: str) -> str:
    """Returns `page` with a policy that allows only its inline script, and no other origin.

    Raises:
        ValueError: `page` does not have exactly one `<script>`.
    """
    (script,) = re.findall("<script>(.*?)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
        f"script-src 'sha256-{digest}'"
    )
    tag = f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    return page.replace("<title>", f"{tag}\n<title>", 1)
