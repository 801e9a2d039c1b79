"""The routes of the API. A route's docstring is its description in the OpenAPI document."""
