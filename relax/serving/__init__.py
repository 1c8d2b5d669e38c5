"""The HTTP server of `relax serve`."""
