"""A client for Label Studio's API, and a private Label Studio server."""
