"""The server: pages for annotators and the owner, and a JSON API."""
