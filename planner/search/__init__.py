"""Where a job could go, and at what price.

`terms` say who may give way. A `table` follows what each node would offer on such terms, a `quote` reads it for one
role, `layout` puts a whole job together, and the `placer` is what the passes call.
"""
