"""The routes of the API, and what they share. A route's docstring is its description in the OpenAPI document."""
