"""The web page: static files that call the API like any other client."""
